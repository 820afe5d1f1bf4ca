/* edgernn runtime: shifts that an update may change. SPDX-License-Identifier: Apache-2.0
 *
 * The usual arithmetic branches on its shift, which costs nothing while that is a constant. These
 * give the same results with no branch, and what depends on the shift moves out of the loop. */
#ifndef EDGERNN_VARYING_H
#define EDGERNN_VARYING_H

#include "edgernn_kernel.h"

#ifdef __GNUC__
#define EDGERNN_IS_KNOWN(value) __builtin_constant_p(value)
#define EDGERNN_LOCAL_STRUCT __extension__ const
#else
#define EDGERNN_IS_KNOWN(value) 1
#define EDGERNN_LOCAL_STRUCT const
#endif

/* Whether the compiler can prove the condition. */
#define EDGERNN_SURELY(condition) (EDGERNN_IS_KNOWN(condition) && (condition))

/* A number that the loader has held to these limits. */
EDGERNN_INLINE int edgernn_within(int32_t number, int32_t low, int32_t high)
{
#ifdef __GNUC__
    if (number < low || number > high) {
        __builtin_unreachable();
    }
#endif
    (void)low, (void)high;
    return (int)number;
}

#ifdef EDGERNN_HELIUM

/* The shift is not negative. */
EDGERNN_INLINE int16x8_t edgernn_multiply_varying(int16x8_t a, int16x8_t b, int shift)
{
    const int32x4_t nudge = vdupq_n_s32(shift > 1);
    int32x4_t even = vmullbq_int_s16(a, b), odd = vmulltq_int_s16(a, b);
    if (EDGERNN_SURELY(shift > 1)) {
        even = edgernn_nudged(even, 2), odd = edgernn_nudged(odd, 2);
    } else {
        even = vmlaq_n_s32(vaddq_s32(even, nudge), vshrq_n_s32(even, 31), shift > 1 ? 2 : 0);
        odd = vmlaq_n_s32(vaddq_s32(odd, nudge), vshrq_n_s32(odd, 31), shift > 1 ? 2 : 0);
    }
    even = vrshlq_n_s32(even, -shift), odd = vrshlq_n_s32(odd, -shift);
    return vqmovntq_s32(vqmovnbq_s32(vreinterpretq_s16_s32(even), even), odd);
}

EDGERNN_INLINE int16x8_t edgernn_rescale_varying(int16x8_t x, int shift)
{
    if (EDGERNN_SURELY(shift <= 0)) {
        return vqshlq_r_s16(x, -shift);
    }
    const int first = shift < 1 ? shift : 1; /* the whole of a shift to the left, or one bit */
    x = vqrshlq_n_s16(x, -first);
    return vrshlq_n_s16(vmlaq_n_s16(x, vshrq_n_s16(x, 15), shift > 1), first - shift);
}

#else

/* The shift is not negative. */
EDGERNN_INLINE int32_t edgernn_multiply_varying(int32_t a, int32_t b, int shift)
{
    const int32_t away = shift > 1 ? 2 : 0; /* what the second rounding adds, except below zero */
    const int32_t x = a * b + (((int32_t)1 << shift >> 1) - away / 2);
#if defined(EDGERNN_CORTEX_M) && __ARM_ARCH_ISA_THUMB == 2 /* gcc takes the sign apart first */
    int32_t more;
    if (EDGERNN_IS_KNOWN(away)) {
        __asm__("mvn %0, %1, asr #31" : "=r"(more) : "r"(x));
        return (x - away * more) >> shift;
    }
    __asm__("bic %0, %1, %2, asr #31" : "=r"(more) : "r"(away), "r"(x));
    return (x + more) >> shift;
#else
    return (x + (away & ~(x >> 31))) >> shift;
#endif
}

EDGERNN_INLINE int32_t edgernn_rescale_varying(int32_t x, int shift)
{
    const int left = shift < 0 ? -shift : 0;
    if (EDGERNN_SURELY(shift <= 0)) {
        return x * ((int32_t)1 << left);
    }
    if (EDGERNN_SURELY(shift >= 0)) {
        return edgernn_multiply_varying(x, 1, shift);
    }
    return edgernn_multiply_varying(x, (int32_t)1 << left, shift + left);
}

#endif

/* From here on, each use takes the form that suits its shift. */
#define edgernn_multiply(a, b, shift)                         \
    (EDGERNN_IS_KNOWN(shift) ? edgernn_multiply(a, b, shift) \
                             : edgernn_multiply_varying(a, b, shift))
#define edgernn_rescale(x, shift) \
    (EDGERNN_IS_KNOWN(shift) ? edgernn_rescale(x, shift) : edgernn_rescale_varying(x, shift))

#endif
