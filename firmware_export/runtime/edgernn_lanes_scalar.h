/* edgernn runtime: int16 arithmetic, one value at a time. SPDX-License-Identifier: Apache-2.0
 *
 * Here and throughout, >> on a negative number is taken to round down, as every compiler for
 * these cores defines it. */
#ifndef EDGERNN_LANES_SCALAR_H
#define EDGERNN_LANES_SCALAR_H

#include "edgernn_core.h"
#include "edgernn_sigmoid_table.h"

#define EDGERNN_LANES 1
typedef int32_t edgernn_lanes;

EDGERNN_INLINE edgernn_lanes edgernn_all(int16_t x) { return x; }
EDGERNN_INLINE edgernn_lanes edgernn_load(const int16_t *from) { return *from; }
EDGERNN_INLINE void edgernn_store(int16_t *to, edgernn_lanes x) { *to = (int16_t)x; }
EDGERNN_INLINE edgernn_lanes edgernn_max(edgernn_lanes a, edgernn_lanes b) { return a > b ? a : b; }
EDGERNN_INLINE edgernn_lanes edgernn_min(edgernn_lanes a, edgernn_lanes b) { return a < b ? a : b; }

/* Reads no more than `count` values. */
EDGERNN_INLINE edgernn_lanes edgernn_load_some(const int16_t *from, int32_t count)
{
    (void)count;
    return *from;
}

/* A sum or product may be wider than int16 until it has been through this. */
EDGERNN_INLINE edgernn_lanes edgernn_saturate(int32_t x)
{
#if defined(__GNUC__) && defined(__ARM_FEATURE_SAT)
    return (int32_t)__builtin_arm_ssat(x, 16);
#else
    return (int16_t)x == x ? x : (x >> 31) ^ 32767;
#endif
}

EDGERNN_INLINE edgernn_lanes edgernn_add(edgernn_lanes a, edgernn_lanes b) { return a + b; }
EDGERNN_INLINE edgernn_lanes edgernn_subtract(edgernn_lanes a, edgernn_lanes b) { return a - b; }

/* a * b / 2^shift. TFLite rounds twice: one bit upward, and the rest away from zero. */
EDGERNN_INLINE edgernn_lanes edgernn_multiply(edgernn_lanes a, edgernn_lanes b, int shift)
{
    int32_t x = a * b + 1;
    if (shift <= 0) {
        return a * b * ((int32_t)1 << -shift);
    }
    if (shift == 1) {
        return x >> 1;
    }
    return ((x >> 1) + ((int32_t)1 << (shift - 2)) + (x >> 31)) >> (shift - 1);
}

/* x / 2^shift, for a shift of either sign. */
EDGERNN_INLINE edgernn_lanes edgernn_rescale(edgernn_lanes x, int shift)
{
    return edgernn_multiply(x, 1, shift);
}

/* sigmoid(x) - 1/2, from Q9 to Q15. x need not be saturated first. */
EDGERNN_INLINE edgernn_lanes edgernn_centred_sigmoid(edgernn_lanes x)
{
    int32_t argument = 3 * x; /* the table has an entry every 64 */
#ifdef EDGERNN_DSP
    /* One SMLAD forms 256 * (64 * left + along * rise). Its addend, the segment, is too small to
     * matter unless it is negative, when it supplies the -1 of the general formula below. */
    int32_t segment = (int32_t)__builtin_arm_ssat(argument >> 6, 9);
    int32_t factors = 64 << 24;
    __asm__("bfi %0, %1, #8, #6" : "+r"(factors) : "r"(argument));
    return __builtin_arm_smlad((edgernn_sigmoid_segments + 256)[segment], factors, segment) >> 15;
#else
    const int16_t *entry;
    uint32_t segment = (uint32_t)((argument >> 6) + 256);
    if (segment > 511) {
        return argument < 0 ? -16383 : 16383;
    }
    entry = edgernn_sigmoid_table + segment;
    return (entry[0] * 64 + (argument & 63) * (entry[1] - entry[0]) + (argument >> 31)) >> 7;
#endif
}

#endif
