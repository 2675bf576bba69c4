cdef extern from "vectors.h":
    ctypedef enum Format:
        CU8, CS8, CS16, CF32

    ctypedef struct Correction:
        float i_zero, q_zero, q_into_i, q_gain

    void prepare(Format, const void *values, Correction, const float *taper, size_t, float *out)
    void add_up(const float *spectrum, const int *first_bins, size_t, size_t, float, float *out)
    size_t sum_under(const float *values, size_t, float cut, float *total)
