cdef extern from "dechirp.h":
    void turn_and_mirror(const float *values, float turn_i, float turn_q, size_t, float *out)
    void dechirp(const float *chips, const float *cosines, const float *sines, size_t, float *up, float *down)
    float highest_power(const float *spectrum, size_t bins, float correlation)
