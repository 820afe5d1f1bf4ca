/* edgernn runtime: a Dense of one row, which reads its input where that lies.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_ROW_H
#define EDGERNN_ROW_H

#include "edgernn_vectors.h"

typedef struct {
    int32_t bias, mantissa, shift;
    edgernn_activation activation;
} edgernn_row_layer;

#define EDGERNN_SUM(name) int32_t name = 0

#ifdef EDGERNN_DSP
EDGERNN_INLINE int32_t edgernn_dot_pair(const int16_t *weights, const int16_t *values, int32_t sum)
{
    int32_t w, x;
    __builtin_memcpy(&w, weights, 4), __builtin_memcpy(&x, values, 4);
    __asm__("ssat16 %0, #15, %0" : "+r"(x));
    return edgernn_smlad(w, x, sum);
}
#endif

/* Adds `count` products to the sum. As in an operand, the values are clamped, but it is the weights
 * that have been doubled. */
EDGERNN_FUNCTION void edgernn_dot(int32_t *total, const int16_t *weights, const int16_t *values,
                                  int32_t count)
{
    int32_t sum = *total;
#ifdef EDGERNN_HELIUM
    __asm__ volatile("dlstp.16 lr, %[count]\n"
                     "1: vldrh.u16 q0, [%[values]], #16\n"
                     "vmin.s16  q0, q0, %q[high]\n"
                     "vldrh.u16 q1, [%[weights]], #16\n"
                     "vmax.s16  q0, q0, %q[low]\n"
                     "vmladava.s16 %[sum], q0, q1\n"
                     "letp lr, 1b"
                     : [values] "+&r"(values), [weights] "+&r"(weights), [sum] "+&Te"(sum)
                     : [count] "r"(count), [high] "w"(vdupq_n_s16(16383)),
                       [low] "w"(vdupq_n_s16(-16384))
                     : "q0", "q1", "lr", "memory");
#else
    const int16_t *const end = values + count;
#ifdef EDGERNN_DSP
    for (const int16_t *last = values + (count & ~7); values != last; values += 8, weights += 8) {
        sum = edgernn_dot_pair(weights, values, sum);
        sum = edgernn_dot_pair(weights + 2, values + 2, sum);
        sum = edgernn_dot_pair(weights + 4, values + 4, sum);
        sum = edgernn_dot_pair(weights + 6, values + 6, sum);
    }
#endif
    while (values != end) {
        sum = edgernn_wrapping_add(sum, *weights++ * edgernn_clamp(*values++, -16384, 16383));
    }
#endif
    *total = sum;
}

EDGERNN_INLINE void edgernn_finish_row(const edgernn_row_layer *layer, int32_t sum, int16_t *y)
{
    sum = edgernn_wrapping_add(sum, layer->bias);
    const int32_t scaled = edgernn_scaled(sum, layer->mantissa, layer->shift);
    edgernn_store(y, edgernn_activate(&layer->activation, edgernn_all((int16_t)scaled), 0));
}

#endif
