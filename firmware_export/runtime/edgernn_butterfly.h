/* edgernn runtime: the parts that Fourier transforms are made of.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_BUTTERFLY_H
#define EDGERNN_BUTTERFLY_H

#include "edgernn_complex.h"

/* A Cortex-M0 has too few registers to gain from inlining, and its chips have little flash. */
#ifdef EDGERNN_THUMB1
#define EDGERNN_SHARED EDGERNN_FUNCTION
#else
#define EDGERNN_SHARED EDGERNN_INLINE
#endif

/* Keeps the compiler from loading so far ahead that it runs out of registers. */
#ifdef __GNUC__
#define EDGERNN_IN_ORDER() __asm__ volatile("" ::: "memory")
#else
#define EDGERNN_IN_ORDER() (void)0
#endif

/* A radix-4 butterfly, whose results go `span` apart. */
EDGERNN_SHARED void edgernn_join(const edgernn_complex *legs, edgernn_complex *to, int32_t span)
{
    const edgernn_complex *a = legs, *b = legs + 1, *c = legs + 2, *d = legs + 3;
    const int32_t sum_re = a->re + c->re, sum_im = a->im + c->im;
    const int32_t gap_re = a->re - c->re, gap_im = a->im - c->im;
    const int32_t other_re = b->re + d->re, other_im = b->im + d->im;
    const int32_t turn_re = b->im - d->im, turn_im = d->re - b->re;
    to[0].re = sum_re + other_re, to[0].im = sum_im + other_im;
    to[2 * span].re = sum_re - other_re, to[2 * span].im = sum_im - other_im;
    to[span].re = gap_re + turn_re, to[span].im = gap_im + turn_im;
    to[3 * span].re = gap_re - turn_re, to[3 * span].im = gap_im - turn_im;
}

#ifdef EDGERNN_THUMB1
/* edgernn_upper of a value, by the cosine in r3 and by the sine in r1. It spoils r6 and r7. */
#define EDGERNN_BY_BOTH(value, by_sine)                                              \
    "uxth r6, " value "\n  asrs " value ", #16\n"                                    \
    "movs " by_sine ", " value "\n  muls " by_sine ", r1\n  muls " value ", r3\n"    \
    "movs r7, r6\n  muls r7, r1\n  asrs r7, #16\n  adds " by_sine ", r7\n"           \
    "muls r6, r3\n  asrs r6, #16\n  adds " value ", r6\n"

/* The plain C below, in three quarters of gcc's instructions. */
EDGERNN_ASSEMBLY void edgernn_twiddle(EDGERNN_UNUSED const edgernn_complex *x,
                                      EDGERNN_UNUSED int32_t twiddle,
                                      EDGERNN_UNUSED edgernn_complex *to)
{
    __asm__(".syntax unified\n"
            "push {r4-r7, lr}\n  mov r12, r2\n"
            "sxth r3, r1\n  asrs r1, #16\n  ldm r0, {r0, r2}\n"
            EDGERNN_BY_BOTH("r0", "r4") EDGERNN_BY_BOTH("r2", "r5")
            "adds r0, r5\n  subs r2, r4\n  mov r1, r12\n  stm r1!, {r0, r2}\n"
            "pop {r4-r7, pc}\n");
}
#else
EDGERNN_INLINE void edgernn_twiddle(const edgernn_complex *x, int32_t twiddle, edgernn_complex *to)
{
    *to = edgernn_rotate(x->re, x->im, twiddle);
}
#endif

EDGERNN_SHARED uint64_t edgernn_square(int32_t x)
{
#ifdef EDGERNN_THUMB1 /* where a 64-bit product is a slow library call */
    const int32_t high = x >> 16, low = x & 0xffff; /* x is within 2^30, so high * low fits */
    const uint64_t ends = (uint64_t)(uint32_t)(high * high) << 32 | (uint32_t)low * (uint32_t)low;
    return ends + ((uint64_t)(int64_t)(high * low) << 17);
#else
    return (uint64_t)((int64_t)x * x);
#endif
}

EDGERNN_SHARED uint64_t edgernn_power(const edgernn_complex *bin)
{
    return edgernn_square(bin->re) + edgernn_square(bin->im);
}

#ifdef EDGERNN_HELIUM
#include <arm_mve.h>

/* Two values by one twiddle. VQDMULH doubles its product, so each factor is put 15 bits up. */
EDGERNN_INLINE int32x4_t edgernn_rotate_row(const int32_t *row, int32_t twiddle)
{
    const int32x4_t x = vldrwq_s32(row);
    return vcaddq_rot270_s32(vqdmulhq_n_s32(x, (int16_t)twiddle * 32768),
                             vqdmulhq_n_s32(x, (twiddle >> 16) * 32768));
}

/* Two butterflies, with a row for each result. */
EDGERNN_INLINE void edgernn_join_rows(int32x4_t a, int32x4_t b, int32x4_t c, int32x4_t d,
                                      int32x4_t *results)
{
    const int32x4_t sum = vaddq_s32(a, c), gap = vsubq_s32(a, c);
    const int32x4_t other = vaddq_s32(b, d), turn = vsubq_s32(b, d);
    results[0] = vaddq_s32(sum, other), results[2] = vsubq_s32(sum, other);
    results[1] = vcaddq_rot270_s32(gap, turn), results[3] = vcaddq_rot90_s32(gap, turn);
}
#endif

#endif
