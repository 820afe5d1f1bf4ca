/* edgernn runtime: matching the network's frames against the template of an enrolled word.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_WORDS_H
#define EDGERNN_WORDS_H

#include "edgernn_core.h"
#include "edgernn_word_numbers.h"

/* Rounded down. */
EDGERNN_FUNCTION int32_t edgernn_square_root(uint32_t x)
{
    uint32_t root = 0;
    for (uint32_t bit = (uint32_t)1 << 15; bit > 0; bit >>= 1) {
        if ((root + bit) * (root + bit) <= x) {
            root += bit;
        }
    }
    return (int32_t)root;
}

/* Keeps only the vector's direction. It changes `vector`. */
EDGERNN_FUNCTION void edgernn_unit_frame(int16_t *vector, int8_t *frame)
{
    int32_t sizes = 0, shift = 4, energy = 0;
    for (int32_t i = 0; i < EDGERNN_FRAME_SIZE; i++) {
        sizes |= vector[i] < 0 ? -(int32_t)vector[i] : vector[i];
    }
    for (; sizes > 0; sizes >>= 1) {
        shift++;
    }
    for (int32_t i = 0; i < EDGERNN_FRAME_SIZE; i++) { /* the largest element gets 12 bits */
        vector[i] = (int16_t)(vector[i] * (int32_t)65536 >> shift);
        energy += vector[i] * vector[i];
    }
    const int32_t gain = energy ? ((int32_t)1 << (EDGERNN_UNIT_BITS + 16)) / edgernn_square_root((uint32_t)energy) : 0;
    for (int32_t i = 0; i < EDGERNN_FRAME_SIZE; i++) {
        frame[i] = (int8_t)edgernn_clamp((vector[i] * gain + 32768) >> 16, -127, 127);
    }
}

/* The sum, plus the products of four elements. */
EDGERNN_INLINE int32_t edgernn_add_four_products(int32_t sum, const int8_t *a, const int8_t *b)
{
#if defined(EDGERNN_DSP_INSTRUCTIONS) && defined(__ARM_FEATURE_UNALIGNED)
    int32_t x, y, x_pair, y_pair;
    /* In one piece, or gcc loads all of both frames first, and spills them. */
    __asm__("ldr %1, %5\n ldr %2, %6\n"
            "sxtb16 %3, %1\n sxtb16 %4, %2\n smlad %0, %3, %4, %0\n"
            "sxtb16 %3, %1, ror #8\n sxtb16 %4, %2, ror #8\n smlad %0, %3, %4, %0"
            : "+r"(sum), "=&r"(x), "=&r"(y), "=&r"(x_pair), "=&r"(y_pair)
            : "m"(*(const int8_t (*)[4])a), "m"(*(const int8_t (*)[4])b));
    return sum;
#else
    return sum + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
#endif
}

/* The cosine between two frames, or 0 if it is negative. */
EDGERNN_FUNCTION int32_t edgernn_likeness(const int8_t *a, const int8_t *b)
{
    int32_t sum = 0;
#define EDGERNN_ADD(i) (sum = edgernn_add_four_products(sum, a + (i), b + (i)))
    EDGERNN_ADD(0), EDGERNN_ADD(4), EDGERNN_ADD(8), EDGERNN_ADD(12); /* all of EDGERNN_FRAME_SIZE */
    EDGERNN_ADD(16), EDGERNN_ADD(20), EDGERNN_ADD(24), EDGERNN_ADD(28);
#undef EDGERNN_ADD
    return sum < 0 ? 0 : sum >> (2 * EDGERNN_UNIT_BITS - EDGERNN_LIKENESS_BITS);
}

/* When the template's frame before this one was heard, in the best match. */
enum { EDGERNN_ONE_STEP_EARLIER, EDGERNN_TWO_STEPS_EARLIER, EDGERNN_AT_THE_SAME_STEP };

/* One step of dynamic time warping. sums[i] has the best total likeness of the template's frames 0
 * to i, as of one step ago and of two; all are 0 at the start. Returns the total of all frames.
 * Unless `ways` is NULL, it gets two bits for each frame, and must hold zeros. */
EDGERNN_INLINE int32_t edgernn_warp(const int8_t *frames, int32_t length, const int8_t *heard,
                                    uint16_t (*sums)[2], uint8_t *ways)
{
    int32_t one_earlier = 0, two_earlier = 0, same_step = 0, total = 0;
    for (int32_t i = 0; i < length; i++, frames += EDGERNN_FRAME_SIZE) {
        const int32_t likeness = edgernn_likeness(frames, heard);
        int32_t way = EDGERNN_ONE_STEP_EARLIER;
        total = one_earlier;
        if (two_earlier > total) {
            total = two_earlier, way = EDGERNN_TWO_STEPS_EARLIER;
        }
        if (same_step > total) {
            total = same_step, way = EDGERNN_AT_THE_SAME_STEP;
        }
        if (ways) {
            ways[i / 4] = (uint8_t)(ways[i / 4] | way << i % 4 * 2);
        }
        total += likeness;
        same_step = one_earlier + likeness;
        one_earlier = sums[i][0], two_earlier = sums[i][1];
        sums[i][1] = sums[i][0], sums[i][0] = (uint16_t)total;
    }
    return total;
}

/* The mean likeness, in Q15. */
EDGERNN_INLINE int32_t edgernn_word_score(int32_t total, int32_t length)
{
    return length ? edgernn_clamp((total << (15 - EDGERNN_LIKENESS_BITS)) / length, 0, 32768) : 0;
}

#endif
