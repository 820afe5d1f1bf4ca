/* edgernn runtime: the matrix product in plain C. SPDX-License-Identifier: Apache-2.0
 *
 * Every kernel turns an operand and a stream of blocks into EDGERNN_BLOCK_ROWS int16 sums for each
 * block. Here a block is 4 biases, then the 4 weights of each column, then a multiplier in Q32. */
#ifndef EDGERNN_PRODUCT_PORTABLE_H
#define EDGERNN_PRODUCT_PORTABLE_H

#include "edgernn_lanes_scalar.h"

typedef int8_t edgernn_weight;

#define EDGERNN_BLOCK_ROWS 4
#define EDGERNN_BLOCK_SIZE(columns) (20 + 4 * (columns))
#define EDGERNN_OPERAND_SIZE(columns) (columns)
#define EDGERNN_KERNEL(columns) edgernn_product
#define EDGERNN_DEFINE_KERNEL(columns)

EDGERNN_FUNCTION void edgernn_append(edgernn_operand *x, int32_t at, const int16_t *values,
                                     int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        x->elements[at + i] = (int16_t)(2 * edgernn_clamp(values[i], -16384, 16383));
    }
}

EDGERNN_INLINE int16_t edgernn_scale_sum(int32_t sum, int32_t multiplier)
{
    return (int16_t)edgernn_saturate((int32_t)(((int64_t)sum * multiplier + 0x80000000) >> 32));
}

EDGERNN_FUNCTION void edgernn_product(const edgernn_weight *w, const edgernn_operand *x,
                                      int16_t *sums, int32_t blocks)
{
    const int16_t *end = x->elements + x->columns;
    for (; blocks > 0; blocks--, w += 4, sums += 4) {
        int32_t a = edgernn_word(w), b = edgernn_word(w + 4);
        int32_t c = edgernn_word(w + 8), d = edgernn_word(w + 12);
        w += 16;
        for (const int16_t *element = x->elements; element != end; element++, w += 4) {
            a = edgernn_wrapping_add(a, (int32_t)w[0] * *element);
            b = edgernn_wrapping_add(b, (int32_t)w[1] * *element);
            c = edgernn_wrapping_add(c, (int32_t)w[2] * *element);
            d = edgernn_wrapping_add(d, (int32_t)w[3] * *element);
        }
        int32_t multiplier = edgernn_word(w);
        sums[0] = edgernn_scale_sum(a, multiplier);
        sums[1] = edgernn_scale_sum(b, multiplier);
        sums[2] = edgernn_scale_sum(c, multiplier);
        sums[3] = edgernn_scale_sum(d, multiplier);
    }
}

#endif
