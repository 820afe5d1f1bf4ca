/* edgernn runtime: to and from the model's own units. The only floating point in an export, and it
 * needs no maths library. SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_UNITS_H
#define EDGERNN_UNITS_H

#include "edgernn_core.h"

/* The nearest integer, ties away from zero. Counting in half steps needs no addition after the
 * product, which a compiler could fuse with it and so round differently. NaN counts as clipped. */
EDGERNN_INLINE int32_t edgernn_encode(float value, float offset, float halves_per_unit, int32_t low,
                                      int32_t high, int *clipped)
{
    const float halves = (value - offset) * halves_per_unit;
    int32_t whole;
    if (!(halves > (float)(2 * low - 1) && halves < (float)(2 * high + 1))) {
        ++*clipped;
        return halves > 0 ? high : halves < 0 ? low : 0;
    }
    whole = (int32_t)halves;
    return (whole + (whole > 0)) >> 1;
}

/* mantissa * 2^exponent: a float's value, held in integers. */
typedef struct {
    int32_t mantissa; /* 0, or from 2^23 to 2^24 in size */
    int32_t exponent;
} edgernn_real;

/* Reads the bits alone, so that no floating-point instruction or routine is needed. */
EDGERNN_INLINE edgernn_real edgernn_real_at(const float *number)
{
    edgernn_real real;
    uint32_t bits;
    for (size_t i = 0; i < sizeof bits; i++) {
        ((unsigned char *)&bits)[i] = ((const unsigned char *)number)[i];
    }
    real.mantissa = bits << 1 >> 24 ? (int32_t)(bits & 0x7fffff) + 0x800000 : 0;
    real.mantissa = bits >> 31 ? -real.mantissa : real.mantissa;
    real.exponent = (int32_t)(bits << 1 >> 24) - 150;
    return real;
}

/* By its bits, since -ffast-math lets a compiler assume that every float is. */
EDGERNN_INLINE int edgernn_is_finite(const float *number)
{
    return edgernn_real_at(number).exponent != 255 - 150;
}

/* value * 2^exponent, rounded as a float is: to 24 bits, ties to even. */
EDGERNN_FUNCTION edgernn_real edgernn_nearest_real(int64_t value, int32_t exponent)
{
    const uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    uint32_t upper = (uint32_t)(size >> 32), lower = (uint32_t)size;
    edgernn_real real;
    if (!upper) {
        upper = lower, lower = 0, exponent -= 32;
    }
    for (int bits = 16; bits > 0; bits >>= 1) { /* until the highest bit is set */
        if (!(upper >> (32 - bits))) {
            upper = upper << bits | lower >> (32 - bits), lower <<= bits, exponent -= bits;
        }
    }
    /* Eight bits are dropped. Half a unit rounds up if anything follows it, or to become even. */
    const uint32_t kept = upper >> 8, dropped = (upper & 255) | (lower != 0) | (kept & 1);
    real.mantissa = (int32_t)(kept + (dropped > 128));
    real.mantissa = value < 0 ? -real.mantissa : real.mantissa;
    real.exponent = exponent + 40;
    return real;
}

EDGERNN_INLINE edgernn_real edgernn_real_sum(edgernn_real a, edgernn_real b)
{
    const int is_a_larger = !b.mantissa || (a.mantissa && a.exponent >= b.exponent);
    const edgernn_real larger = is_a_larger ? a : b, smaller = is_a_larger ? b : a;
    const int32_t gap = larger.exponent - smaller.exponent;
    if (!smaller.mantissa || gap > 30) { /* too small to change the rounding */
        return larger;
    }
    return edgernn_nearest_real((int64_t)larger.mantissa * ((int32_t)1 << gap) + smaller.mantissa,
                                smaller.exponent);
}

EDGERNN_INLINE int32_t edgernn_clip(int32_t value, int32_t low, int32_t high, int *clipped)
{
    *clipped += value < low || value > high;
    return value < low ? low : value > high ? high : value;
}

/* What edgernn_encode gives for (float)reading, with each of its roundings done in integers. */
EDGERNN_FUNCTION int32_t edgernn_encode_whole(int32_t reading, const float *offset,
                                              const float *halves_per_unit, int32_t low,
                                              int32_t high, int *clipped)
{
    const edgernn_real factor = edgernn_real_at(halves_per_unit);
    edgernn_real real = edgernn_real_at(offset);
    real.mantissa = -real.mantissa;
    real = edgernn_real_sum(edgernn_nearest_real(reading, 0), real);
    real = edgernn_nearest_real((int64_t)real.mantissa * factor.mantissa,
                                real.exponent + factor.exponent);
    /* With no bits to drop, the mantissa alone is far beyond int16. */
    const int32_t dropped = real.exponent > 0 ? 0 : real.exponent < -31 ? 31 : -real.exponent;
    const int32_t halves = (real.mantissa < 0 ? -real.mantissa : real.mantissa) >> dropped;
    const int32_t size = (halves + 1) >> 1;
    return edgernn_clip(real.mantissa < 0 ? -size : size, low, high, clipped);
}

/* exp(x) for x <= 0, to about 6 digits: whole halvings, and a series for the rest. */
EDGERNN_INLINE float edgernn_exp(float x)
{
    const int halvings = x >= -70.0f ? (int)(x * -1.44269504f) : 101; /* also for NaN */
    float result = 1;
    if (halvings > 100) {
        return 0;
    }
    x += (float)halvings * 0.693147181f;
    for (int term = 8; term > 0; term--) {
        result = 1 + result * x / (float)term;
    }
    for (int i = 0; i < halvings; i++) {
        result *= 0.5f;
    }
    return result;
}

EDGERNN_FUNCTION void edgernn_softmax(float *values, int32_t count)
{
    float largest = values[0], total = 0;
    for (int32_t i = 1; i < count; i++) {
        largest = values[i] > largest ? values[i] : largest;
    }
    for (int32_t i = 0; i < count; i++) {
        values[i] = edgernn_exp(values[i] - largest);
        total += values[i];
    }
    for (int32_t i = 0; i < count; i++) {
        values[i] /= total;
    }
}

#endif
