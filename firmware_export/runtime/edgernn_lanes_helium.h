/* edgernn runtime: the arithmetic of edgernn_lanes_scalar.h, on eight values at a time.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_LANES_HELIUM_H
#define EDGERNN_LANES_HELIUM_H

#include <arm_mve.h>

#include "edgernn_core.h"
#include "edgernn_sigmoid_table.h"

#define EDGERNN_LANES 8
typedef int16x8_t edgernn_lanes;

EDGERNN_INLINE int16x8_t edgernn_all(int16_t x) { return vdupq_n_s16(x); }
EDGERNN_INLINE int16x8_t edgernn_load(const int16_t *from) { return vldrhq_s16(from); }
EDGERNN_INLINE void edgernn_store(int16_t *to, int16x8_t x) { vstrhq_s16(to, x); }
EDGERNN_INLINE int16x8_t edgernn_max(int16x8_t a, int16x8_t b) { return vmaxq_s16(a, b); }
EDGERNN_INLINE int16x8_t edgernn_min(int16x8_t a, int16x8_t b) { return vminq_s16(a, b); }
EDGERNN_INLINE int16x8_t edgernn_add(int16x8_t a, int16x8_t b) { return vqaddq_s16(a, b); }
EDGERNN_INLINE int16x8_t edgernn_subtract(int16x8_t a, int16x8_t b) { return vqsubq_s16(a, b); }

EDGERNN_INLINE int16x8_t edgernn_load_some(const int16_t *from, int32_t count)
{
    return vldrhq_z_s16(from, vctp16q((uint32_t)count));
}

EDGERNN_INLINE void edgernn_store_some(int16_t *to, int16x8_t x, int32_t count)
{
    vstrhq_p_s16(to, x, vctp16q((uint32_t)count));
}

EDGERNN_INLINE int16x8_t edgernn_gather(const int16_t *table, int16x8_t index)
{
    return vldrhq_gather_shifted_offset_s16(table, vreinterpretq_u16_s16(index));
}

/* Every operation here saturates by itself. */
EDGERNN_INLINE int16x8_t edgernn_saturate(int16x8_t x) { return x; }

/* To round twice as TFLite does is to move 1 away from zero, and then round once. */
EDGERNN_INLINE int32x4_t edgernn_nudged(int32x4_t x, int shift)
{
    return shift < 2 ? x : vaddq_s32(x, vorrq_s32(vshrq_n_s32(x, 31), vdupq_n_s32(1)));
}

EDGERNN_INLINE int16x8_t edgernn_multiply(int16x8_t a, int16x8_t b, int shift)
{
    int32x4_t even = edgernn_nudged(vmullbq_int_s16(a, b), shift);
    int32x4_t odd = edgernn_nudged(vmulltq_int_s16(a, b), shift);
    switch (shift) { /* one instruction rounds and narrows, but its shift must be a literal */
#ifdef __OPTIMIZE__ /* or else each case has vectors on the stack */
#define EDGERNN_CASE(n) \
    case n: return vqrshrntq_n_s32(vqrshrnbq_n_s32(vreinterpretq_s16_s32(even), even, n), odd, n);
        EDGERNN_CASE(9) EDGERNN_CASE(10) EDGERNN_CASE(11) EDGERNN_CASE(12)
        EDGERNN_CASE(13) EDGERNN_CASE(14) EDGERNN_CASE(15) EDGERNN_CASE(16)
#undef EDGERNN_CASE
#endif
    case 0:
        break;
    default:
        even = vrshlq_n_s32(even, -shift), odd = vrshlq_n_s32(odd, -shift);
    }
    return vqmovntq_s32(vqmovnbq_s32(vreinterpretq_s16_s32(even), even), odd);
}

EDGERNN_INLINE int16x8_t edgernn_rescale(int16x8_t x, int shift)
{
    if (shift <= 0) {
        return shift ? vqshlq_r_s16(x, -shift) : x;
    }
    x = vrshrq_n_s16(x, 1);
    return shift == 1 ? x : vrshlq_n_s16(vaddq_s16(x, vshrq_n_s16(x, 15)), 1 - shift);
}

EDGERNN_INLINE int16x8_t edgernn_centred_sigmoid(int16x8_t x)
{
    /* The table is flat at both ends, so saturating twice the argument is all the clamp needed. */
    int16x8_t twice = vqshlq_n_s16(x, 1);
    int16x8_t doubled = vqaddq_s16(vqaddq_s16(twice, twice), twice);
    uint16x8_t place = vreinterpretq_u16_s16(vaddq_n_s16(doubled, INT16_MIN));
    uint16x8_t segment = vshrq_n_u16(place, 7);
    int16x8_t left = vldrhq_gather_shifted_offset_s16(edgernn_sigmoid_table, segment);
    int16x8_t right = vldrhq_gather_shifted_offset_s16(edgernn_sigmoid_table + 1, segment);
    uint16x8_t along = vshrq_n_u16(vshlq_n_u16(place, 9), 10);
    uint16x8_t climb = vmulq_u16(along, vreinterpretq_u16_s16(vsubq_s16(right, left)));
    /* The climb is 1 less below zero. Halving it, unsigned, keeps that within 16 signed bits. */
    uint16x8_t halved = vhsubq_u16(climb, vshrq_n_u16(vreinterpretq_u16_s16(doubled), 15));
    return vhaddq_s16(left, vshrq_n_s16(vreinterpretq_s16_u16(halved), 5));
}

#endif
