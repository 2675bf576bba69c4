/* The two loops that touch every sample and every bin.
 *
 * They are C because only C can ask for a second, AVX2 copy, which x86 picks at load time. Sums
 * are made in lanes, in a fixed order, so every processor gives the same result.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && defined(__GLIBC__)
#define WIDEST __attribute__((unused, target_clones("avx2", "default")))
#else
#define WIDEST __attribute__((unused))
#endif
#define INLINE static inline __attribute__((always_inline))

typedef enum { CU8, CS8, CS16, CF32 } Format;

typedef struct {
    float i_zero, q_zero, q_into_i, q_gain;
} Correction;

typedef float Lanes __attribute__((vector_size(4 * sizeof(float))));

typedef struct {
    float i, q;
} Sample;

/* Taking I and Q from one little-endian word vectorises better than loading each. */
INLINE Sample sample_at(const void *values, Format format, size_t n)
{
    int32_t word = format == CS16 ? ((const int32_t *)values)[n] : ((const uint16_t *)values)[n];
    switch (format) {
    case CU8: return (Sample){word & 0xff, word >> 8};
    case CS8: return (Sample){((word & 0xff) ^ 0x80) - 0x80, ((word >> 8) ^ 0x80) - 0x80};
    case CS16: return (Sample){((word & 0xffff) ^ 0x8000) - 0x8000, word >> 16};
    default: return ((const Sample *)values)[n];
    }
}

INLINE void prepare_as(Format format, const void *restrict values, Correction c,
                       const float *restrict taper, size_t samples, float *restrict out)
{
    for (size_t n = 0; n < samples; n++) {
        Sample raw = sample_at(values, format, n);
        float i = raw.i - c.i_zero, q = raw.q - c.q_zero;
        out[2 * n] = (i + c.q_into_i * q) * taper[n];
        out[2 * n + 1] = c.q_gain * q * taper[n];
    }
}

/* Converts, corrects and tapers a window of samples. */
WIDEST static void prepare(Format format, const void *values, Correction c, const float *taper,
                           size_t samples, float *out)
{
    switch (format) { /* With the format constant, each loop vectorises. */
    case CU8: prepare_as(CU8, values, c, taper, samples, out); break;
    case CS8: prepare_as(CS8, values, c, taper, samples, out); break;
    case CS16: prepare_as(CS16, values, c, taper, samples, out); break;
    default: prepare_as(CF32, values, c, taper, samples, out);
    }
}

INLINE Lanes squares_at(const float *values)
{
    Lanes lanes;
    memcpy(&lanes, values, sizeof lanes);
    return lanes * lanes;
}

/* For each of `runs` runs of `bins` complex bins, `scale` times the sum of their powers. */
WIDEST static void add_up(const float *spectrum, const int *first_bins, size_t runs, size_t bins,
                          float scale, float *out)
{
    for (size_t run = 0; run < runs; run++) {
        const float *at = spectrum + 2 * first_bins[run], *end = at + 2 * bins;
        Lanes even = {0}, odd = {0};
        for (; end - at >= 16; at += 16) {
            even += squares_at(at) + squares_at(at + 8);
            odd += squares_at(at + 4) + squares_at(at + 12);
        }
        for (; end - at >= 4; at += 4)
            even += squares_at(at);
        even += odd;
        float total = (even[0] + even[2]) + (even[1] + even[3]);
        if (at < end)
            total += at[0] * at[0] + at[1] * at[1];
        out[run] = scale * total;
    }
}
