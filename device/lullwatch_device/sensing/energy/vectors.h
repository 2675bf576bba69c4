/* The loops that touch every sample and every bin.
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

/* As wide as NEON. There, the compiler keeps wider ones in memory and compares lane by lane. */
typedef float Lanes __attribute__((vector_size(4 * sizeof(float))));
typedef int32_t Flags __attribute__((vector_size(sizeof(Lanes))));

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

INLINE Lanes lanes_at(const float *values)
{
    Lanes lanes;
    memcpy(&lanes, values, sizeof lanes);
    return lanes;
}

INLINE Lanes squares_at(const float *values) { return lanes_at(values) * lanes_at(values); }

INLINE float total_of(Lanes sums) { return (sums[0] + sums[2]) + (sums[1] + sums[3]); }

/* What sub-bands and narrow channels mostly have. With no loop, wider lanes cost NEON nothing. */
INLINE float sixteen_bins(const float *at)
{
    float __attribute__((vector_size(2 * sizeof(Lanes)))) a, b, c, d;
    memcpy(&a, at, sizeof a), memcpy(&b, at + 8, sizeof b);
    memcpy(&c, at + 16, sizeof c), memcpy(&d, at + 24, sizeof d);
    a = (a * a + b * b) + (c * c + d * d);
    return total_of((Lanes){a[0], a[1], a[2], a[3]} + (Lanes){a[4], a[5], a[6], a[7]});
}

/* For each of `runs` runs of `bins` complex bins, `scale` times the sum of their powers. */
WIDEST static void add_up(const float *spectrum, const int *first_bins, size_t runs, size_t bins,
                          float scale, float *out)
{
    if (bins == 16) {
        for (size_t run = 0; run < runs; run++)
            out[run] = scale * sixteen_bins(spectrum + 2 * first_bins[run]);
        return;
    }
    for (size_t run = 0; run < runs; run++) {
        const float *at = spectrum + 2 * first_bins[run];
        Lanes even = {0}, odd = {0};
        for (size_t n = 0; n < bins / 8; n++, at += 16) {
            even += squares_at(at) + squares_at(at + 8);
            odd += squares_at(at + 4) + squares_at(at + 12);
        }
        for (size_t n = 0; n < bins % 8 / 2; n++, at += 4)
            even += squares_at(at);
        float total = total_of(even + odd);
        out[run] = scale * (bins % 2 ? total + (at[0] * at[0] + at[1] * at[1]) : total);
    }
}

/* How many of the values are at most `cut`. Their sum goes in `total`. */
WIDEST static size_t sum_under(const float *values, size_t size, float cut, float *total)
{
    Lanes sums[4] = {{0}};
    Flags counts = {0};
    size_t at = 0;
    for (; at + 16 <= size; at += 16)
        for (int part = 0; part < 4; part++) {
            Lanes lanes = lanes_at(values + at + 4 * part);
            Flags under = lanes <= cut;
            sums[part] += (Lanes)((Flags)lanes & under);
            counts -= under;
        }
    float sum = total_of((sums[0] + sums[1]) + (sums[2] + sums[3]));
    size_t count = counts[0] + counts[1] + counts[2] + counts[3];
    for (; at < size; at++) {
        sum += values[at] <= cut ? values[at] : 0;
        count += values[at] <= cut;
    }
    *total = sum;
    return count;
}
