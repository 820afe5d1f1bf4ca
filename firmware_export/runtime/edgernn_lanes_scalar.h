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

EDGERNN_INLINE int32_t edgernn_all(int16_t x) { return x; }
EDGERNN_INLINE int32_t edgernn_load(const int16_t *from) { return *from; }
EDGERNN_INLINE void edgernn_store(int16_t *to, int32_t x) { *to = (int16_t)x; }
EDGERNN_INLINE int32_t edgernn_max(int32_t a, int32_t b) { return a > b ? a : b; }
EDGERNN_INLINE int32_t edgernn_min(int32_t a, int32_t b) { return a < b ? a : b; }

EDGERNN_INLINE int32_t edgernn_gather(const int16_t *table, int32_t index) { return table[index]; }

/* These two touch no more than `count` values. */
EDGERNN_INLINE int32_t edgernn_load_some(const int16_t *from, int32_t count)
{
    (void)count;
    return *from;
}

EDGERNN_INLINE void edgernn_store_some(int16_t *to, int32_t x, int32_t count)
{
    (void)count;
    *to = (int16_t)x;
}

/* A sum or product may be wider than int16 until it has been through this. */
EDGERNN_INLINE int32_t edgernn_saturate(int32_t x)
{
#if defined(__ARM_FEATURE_SAT) && (defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 10))
    return (int32_t)__builtin_arm_ssat(x, 16); /* into which the compiler can fold a shift */
#elif defined(__ARM_FEATURE_SAT) && defined(__GNUC__)
    int32_t saturated;
    __asm__("ssat %0, #16, %1" : "=r"(saturated) : "r"(x));
    return saturated;
#else
    return (int16_t)x == x ? x : (x >> 31) ^ 32767;
#endif
}

EDGERNN_INLINE int32_t edgernn_add(int32_t a, int32_t b) { return a + b; }
EDGERNN_INLINE int32_t edgernn_subtract(int32_t a, int32_t b) { return a - b; }

/* a * b / 2^shift. TFLite rounds twice: one bit upward, and the rest away from zero. */
EDGERNN_INLINE int32_t edgernn_multiply(int32_t a, int32_t b, int shift)
{
    int32_t x = a * b;
    if (shift <= 0) {
        return x * ((int32_t)1 << -shift);
    }
    if (shift == 1) {
        return (x + 1) >> 1;
    }
#ifdef EDGERNN_THUMB1
    int32_t sign;
    __asm__(".syntax unified\n"
            "asrs %1, %0, #31\n  adds %0, %0, %1\n  adds %0, %0, %1"
            : "+l"(x), "=l"(sign) : : "cc");
    return (x + ((int32_t)1 << (shift - 1)) + 1) >> shift;
#elif defined(EDGERNN_RISCV32)
    int32_t sign = x >> 31;
    EDGERNN_OPAQUE(sign);
    return (x + ((int32_t)1 << (shift - 1)) + 1 + 2 * sign) >> shift;
#else
    /* With the half added first, the product is one multiply-add. Where that changes its sign, the
     * result is 0 either way. */
    x += ((int32_t)1 << (shift - 1)) - 1;
    int32_t is_positive = ~(x >> 31);
    EDGERNN_OPAQUE(is_positive);
    return (x - 2 * is_positive) >> shift;
#endif
}

/* x / 2^shift, for a shift of either sign. */
EDGERNN_INLINE int32_t edgernn_rescale(int32_t x, int shift)
{
    return edgernn_multiply(x, 1, shift);
}

/* sigmoid(x) - 1/2, from Q9 to Q15. x need not be saturated first. */
EDGERNN_INLINE int32_t edgernn_centred_sigmoid(int32_t x)
{
#if defined(EDGERNN_DSP)
    /* One SMLAD forms 256 * (64 * left + along * rise). Its addend, the segment, is too small to
     * matter unless it is negative, when it supplies the sign of the plain C below. */
    const int32_t argument = 3 * x, *middle = edgernn_sigmoid_segments + 256;
    int32_t segment, factors = 64 << 24;
    __asm__("ssat %0, #9, %1, asr #6" : "=r"(segment) : "r"(argument));
    EDGERNN_OPAQUE(middle);
    __asm__("bfi %0, %1, #8, #6" : "+r"(factors) : "r"(argument));
    return edgernn_smlad(middle[segment], factors, segment) >> 15;
#elif defined(EDGERNN_THUMB1)
    /* The plain C below. gcc spreads it over the high registers, which doubles its length. */
    int32_t sign, left, rise;
    __asm__(".syntax unified\n"
            "lsls %[rise], %[x], #1\n       adds %[x], %[x], %[rise]\n"
            "asrs %[sign], %[x], #31\n      asrs %[rise], %[x], #14\n"
            "cmp %[rise], %[sign]\n         beq 1f\n"
            "movs %[x], #255\n              lsls %[x], %[x], #6\n"
            "eors %[x], %[sign]\n" /* the first or the last segment, which are flat */
            "1: asrs %[rise], %[x], #6\n    lsls %[rise], %[rise], #1\n"
            "ldrsh %[left], [%[middle], %[rise]]\n"
            "adds %[rise], #2\n"
            "ldrsh %[rise], [%[middle], %[rise]]\n"
            "subs %[rise], %[rise], %[left]\n"
            "lsls %[x], %[x], #26\n         lsrs %[x], %[x], #26\n"
            "muls %[x], %[rise], %[x]\n     lsls %[left], %[left], #6\n"
            "adds %[x], %[x], %[left]\n     adds %[x], %[x], %[sign]\n"
            "asrs %[x], %[x], #7"
            : [x] "+&l"(x), [sign] "=&l"(sign), [left] "=&l"(left), [rise] "=&l"(rise)
            : [middle] "l"(edgernn_sigmoid_table + 256)
            : "cc");
    return x;
#elif defined(EDGERNN_RISCV32)
    /* The plain C below, with a test that shares its work with the look-up. */
    const int32_t argument = 3 * x, sign = argument >> 31;
    uint32_t segment = (uint32_t)(argument >> 6) + 256;
    EDGERNN_OPAQUE(segment);
    if (EDGERNN_RARELY(segment >= 512)) {
        return (sign ^ 16383) - sign;
    }
    const int16_t *entry = edgernn_sigmoid_table + segment;
    return (64 * entry[0] + (argument & 63) * (entry[1] - entry[0]) + sign) >> 7;
#else
    const int32_t argument = 3 * x, sign = argument >> 31; /* the table has an entry every 64 */
    if (argument >> 14 != sign) {
        return sign ? -16383 : 16383;
    }
    const int16_t *entry = edgernn_sigmoid_table + 256 + (argument >> 6);
    const int32_t left = entry[0], rise = entry[1] - left, along = argument & 63;
    return (64 * left + along * rise + sign) >> 7;
#endif
}

#endif
