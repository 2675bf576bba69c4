/* The loops that touch every chip. Complex values are pairs of floats. See vectors.h for why C. */
#include "vectors.h"

/* out = conj(values × turn) */
WIDEST static void turn_and_mirror(const float *restrict values, float turn_i, float turn_q,
                                   size_t count, float *restrict out)
{
    for (size_t n = 0; n < 2 * count; n += 2) {
        out[n] = values[n] * turn_i + values[n + 1] * -turn_q;
        out[n + 1] = values[n + 1] * -turn_i + values[n] * -turn_q;
    }
}

/* Multiplies by a chirp and by its conjugate, which share their products. `cosines` holds each of
 * the chirp's real parts twice, and `sines` each imaginary part as (-s, s). */
WIDEST static void dechirp(const float *restrict chips, const float *restrict cosines,
                           const float *restrict sines, size_t count, float *restrict up,
                           float *restrict down)
{
    for (size_t n = 0; n < 2 * count; n += 2) {
        float i = chips[n] * cosines[n], q = chips[n + 1] * cosines[n + 1];
        float cross_i = chips[n + 1] * sines[n], cross_q = chips[n] * sines[n + 1];
        up[n] = i + cross_i, up[n + 1] = q + cross_q;
        down[n] = i - cross_i, down[n + 1] = q - cross_q;
    }
}

/* Powers are ordered as their bits are, and a search among integers vectorises. */
INLINE int32_t bits_of(float power)
{
    int32_t bits;
    memcpy(&bits, &power, sizeof bits);
    return bits;
}

/* The highest power in a bin, or midway to the next, where a tone would else lose 3.9 dB. Noise
 * whose chips have this `correlation` may be stronger midway, by that share. */
WIDEST static float highest_power(const float *spectrum, size_t bins, float correlation)
{
    const float share = 0.5f / (1 + correlation);
    const float *last = spectrum + 2 * (bins - 1);
    int32_t highest = bits_of(last[0] * last[0] + last[1] * last[1]);
    for (size_t n = 0; n < 2 * (bins - 1); n += 2) {
        float i = spectrum[n], q = spectrum[n + 1];
        float mid_i = i - spectrum[n + 2], mid_q = q - spectrum[n + 3];
        int32_t on = bits_of(i * i + q * q), mid = bits_of(share * (mid_i * mid_i + mid_q * mid_q));
        highest = on > highest ? on : highest;
        highest = mid > highest ? mid : highest;
    }
    float power;
    memcpy(&power, &highest, sizeof power);
    return power;
}
