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

/* One register of AVX2, or two of NEON. */
typedef float Lanes __attribute__((vector_size(8 * sizeof(float))));
typedef int32_t Flags __attribute__((vector_size(sizeof(Lanes))));
typedef float Half __attribute__((vector_size(sizeof(Lanes) / 2)));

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

/* Lanes go by address, since processors with no AVX pass them differently. */
INLINE void add_squares(Lanes *sums, const float *values)
{
    Lanes lanes;
    memcpy(&lanes, values, sizeof lanes);
    *sums += lanes * lanes;
}

INLINE float total_of(const Lanes *sums)
{
    Lanes all = *sums;
    Half half = (Half){all[0], all[1], all[2], all[3]} + (Half){all[4], all[5], all[6], all[7]};
    return (half[0] + half[2]) + (half[1] + half[3]);
}

INLINE void add_up_as(size_t bins, const float *spectrum, const int *first_bins, size_t runs,
                      float scale, float *out)
{
    for (size_t run = 0; run < runs; run++) {
        const float *values = spectrum + 2 * first_bins[run];
        Lanes even = {0}, odd = {0};
        size_t bin = 0;
        for (; bin + 8 <= bins; bin += 8) {
            add_squares(&even, values + 2 * bin);
            add_squares(&odd, values + 2 * bin + 8);
        }
        if (bins & 4)
            add_squares(&even, values + 2 * bin);
        even += odd;
        float total = total_of(&even);
        for (bin = bins & ~(size_t)3; bin < bins; bin++)
            total += values[2 * bin] * values[2 * bin] + values[2 * bin + 1] * values[2 * bin + 1];
        out[run] = scale * total;
    }
}

/* For each of `runs` runs of `bins` complex bins, `scale` times the sum of their powers. */
WIDEST static void add_up(const float *spectrum, const int *first_bins, size_t runs, size_t bins,
                          float scale, float *out)
{
    if (bins == 16) /* What sub-bands and narrow channels mostly have. It then needs no loop. */
        add_up_as(16, spectrum, first_bins, runs, scale, out);
    else
        add_up_as(bins, spectrum, first_bins, runs, scale, out);
}

/* How many of the values are at most `cut`. Their sum goes in `total`. */
WIDEST static size_t sum_under(const float *values, size_t size, float cut, float *total)
{
    Lanes sums[2] = {{0}}, lanes;
    Flags counts = {0};
    size_t at = 0, count = 0;
    for (; at + 16 <= size; at += 16)
        for (int half = 0; half < 2; half++) {
            memcpy(&lanes, values + at + 8 * half, sizeof lanes);
            Flags under = lanes <= cut;
            sums[half] += (Lanes)((Flags)lanes & under);
            counts -= under;
        }
    sums[0] += sums[1];
    *total = total_of(sums);
    for (int lane = 0; lane < 8; lane++)
        count += counts[lane];
    for (; at < size; at++) {
        *total += values[at] <= cut ? values[at] : 0;
        count += values[at] <= cut;
    }
    return count;
}
