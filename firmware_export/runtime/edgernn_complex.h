/* edgernn runtime: the arithmetic that the audio front ends share.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_COMPLEX_H
#define EDGERNN_COMPLEX_H

#include "edgernn_kernel.h"

typedef struct {
    int32_t re, im;
} edgernn_complex;

/* C++ has no compound literals. */
EDGERNN_INLINE edgernn_complex edgernn_complex_of(int32_t re, int32_t im)
{
    const edgernn_complex result = {re, im};
    return result;
}

#ifdef EDGERNN_DSP_INSTRUCTIONS
/* x * (cosine - j sine) / 2^16. A twiddle has the cosine in its low half and the sine above. */
EDGERNN_INLINE edgernn_complex edgernn_rotate(int32_t re, int32_t im, int32_t twiddle)
{
    edgernn_complex result;
    __asm__("smulwb %0, %1, %3\n  smlawt %0, %2, %3, %0\n"
            "smulwb %2, %2, %3\n  smulwt %1, %1, %3"
            : "=&r"(result.re), "+&r"(re), "+&r"(im)
            : "r"(twiddle));
    result.im = im - re;
    return result;
}

/* x * factor / 2^16, for a factor that fits int16. */
EDGERNN_INLINE int32_t edgernn_upper(int32_t x, int32_t factor)
{
    int32_t result;
    __asm__("smulwb %0, %1, %2" : "=r"(result) : "r"(x), "r"(factor));
    return result;
}

/* Two values, at any even address. */
EDGERNN_INLINE int32_t edgernn_pair(const int16_t *values)
{
    int32_t pair;
    __builtin_memcpy(&pair, values, 4);
    return pair;
}
#else
/* x * factor / 2^16. Only these cores are known to have a quick 64-bit product. */
EDGERNN_INLINE int32_t edgernn_upper(int32_t x, int32_t factor)
{
#if defined(__thumb2__) || defined(EDGERNN_RISCV32)
    return (int32_t)(((int64_t)x * (factor * 65536)) >> 32);
#else
    return (x >> 16) * factor + (((int32_t)(uint16_t)x * factor) >> 16);
#endif
}

EDGERNN_INLINE edgernn_complex edgernn_rotate(int32_t re, int32_t im, int32_t twiddle)
{
    const int32_t cosine = (int16_t)twiddle, sine = twiddle >> 16;
    return edgernn_complex_of(edgernn_upper(re, cosine) + edgernn_upper(im, sine),
                              edgernn_upper(im, cosine) - edgernn_upper(re, sine));
}
#endif

/* The shift that leaves nine bits of x, which has at least that many. */
EDGERNN_INLINE int32_t edgernn_bits_beyond_nine(uint32_t x)
{
#ifdef EDGERNN_DSP_INSTRUCTIONS
    return 23 - __builtin_clz(x);
#else
    int32_t shift = 0;
    for (int32_t jump = 16; jump > 0; jump >>= 1) {
        shift += x >> shift >> jump >= 256 ? jump : 0;
    }
    return shift;
#endif
}

#endif
