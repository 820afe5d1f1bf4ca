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

/* exp(x) for x <= 0, to about 6 digits: whole halvings, and a series for the rest. */
EDGERNN_INLINE float edgernn_exp(float x)
{
    const int halvings = x < -70.0f ? 101 : (int)(x * -1.44269504f);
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
