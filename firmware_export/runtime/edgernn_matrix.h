/* edgernn runtime: matrices, Dense, and what the recurrent cells share, for any core.
 * SPDX-License-Identifier: Apache-2.0
 *
 * A cell works through its units a tile at a time, so its stack does not grow with its gates. It
 * may overwrite h as it goes, because the operand holds a copy. */
#ifndef EDGERNN_MATRIX_H
#define EDGERNN_MATRIX_H

#include "edgernn_vectors.h"

#define EDGERNN_TILE 32

/* The weights lie tile by tile, within a tile gate by gate, and within a gate block by block. */
typedef struct {
    void (*kernel)(const edgernn_weight *, const edgernn_operand *, int16_t *sums, int32_t blocks);
    const edgernn_weight *weights;
    int32_t gates, rows, columns;
    const int16_t *gains; /* EDGERNN_PADDED(rows) for each gate, or NULL */
    int gain_shift;
    const edgernn_weight *residual; /* a second matrix of this shape, added before gains, or NULL */
} edgernn_matrix;

typedef struct {
    edgernn_matrix matrix;
    edgernn_activation activation;
    int is_aligned; /* the result starts at a whole word, so a kernel can write straight to it */
} edgernn_dense_layer;

/* Rows are stored in whole blocks, and beyond one block, in whole vectors. */
EDGERNN_INLINE int32_t edgernn_stored_rows(const edgernn_matrix *m)
{
    const int32_t rows = EDGERNN_ROUND_UP(m->rows, EDGERNN_BLOCK_ROWS);
    return rows == EDGERNN_BLOCK_ROWS ? rows : EDGERNN_ROUND_UP(rows, EDGERNN_LANES);
}

/* How many of `rows` lie in the tile that starts at `first`. */
EDGERNN_INLINE int32_t edgernn_tile_rows(int32_t rows, int32_t first)
{
    return rows % EDGERNN_TILE == 0 || rows - first > EDGERNN_TILE ? EDGERNN_TILE : rows - first;
}

/* The distance from one gate's sums to the next. */
EDGERNN_INLINE int32_t edgernn_stride(const edgernn_matrix *m)
{
    return edgernn_tile_rows(edgernn_stored_rows(m), 0);
}

/* The sums of `gates` gates from `gate` on, for the tile that starts at row `first`. */
EDGERNN_INLINE void edgernn_sums(const edgernn_matrix *m, const edgernn_operand *x, int32_t gate,
                                 int32_t gates, int32_t first, int16_t *sums)
{
    const int32_t stride = edgernn_stride(m), block = EDGERNN_BLOCK_SIZE(m->columns);
    /* The mask changes nothing, but shows the compiler that no loop over these has a rest. */
    const int32_t mask = stride < EDGERNN_AT_ONCE ? -1 : -EDGERNN_AT_ONCE;
    const int32_t rows = edgernn_tile_rows(edgernn_stored_rows(m), first) & mask;
    const int32_t blocks = (int32_t)((uint32_t)rows / EDGERNN_BLOCK_ROWS);
    const int32_t blocks_before = (int32_t)((uint32_t)first / EDGERNN_BLOCK_ROWS) * m->gates;
    const int32_t start = (blocks_before + gate * blocks) * block;
    const edgernn_weight *weights = m->weights + start;
    if (rows == stride) {
        m->kernel(weights, x, sums, gates * blocks);
    } else {
        for (int32_t g = 0; g < gates; g++) {
            m->kernel(weights + g * blocks * block, x, sums + g * stride, blocks);
        }
    }
    for (int32_t g = 0; m->residual && g < gates; g++) {
        EDGERNN_ALIGNED int16_t more[EDGERNN_TILE];
        m->kernel(m->residual + start + g * blocks * block, x, more, blocks);
        edgernn_elementwise(EDGERNN_ADD, 0, sums + g * stride, more, 0, sums + g * stride, rows);
    }
    for (int32_t g = 0; m->gains && g < gates; g++, sums += stride) {
        const int16_t *gains = m->gains + (gate + g) * EDGERNN_PADDED(m->rows) + first;
        edgernn_elementwise(EDGERNN_MULTIPLY, m->gain_shift, sums, gains, 0, sums, rows);
    }
}

/* gate * x. A Q15 gate is never negative, so dropping 15 bits or more brings that within int16. */
EDGERNN_INLINE edgernn_lanes edgernn_gated(const edgernn_activation *kind, edgernn_lanes gate,
                                           edgernn_lanes x, int shift)
{
    const int fits = kind->function >= EDGERNN_SIGMOID && shift >= 15;
    x = edgernn_multiply(gate, x, shift);
    return fits ? x : edgernn_saturate(x);
}

/* f(sum) */
EDGERNN_INLINE edgernn_lanes edgernn_of(const edgernn_activation *f, const int16_t *sum)
{
    return edgernn_activate(f, edgernn_load(sum), 0);
}

/* f(sum + more) */
EDGERNN_INLINE edgernn_lanes edgernn_of_both(const edgernn_activation *f, const int16_t *sum,
                                             edgernn_lanes more)
{
    return edgernn_activate(f, edgernn_add(edgernn_load(sum), more), 1);
}

/* y = f(sums). Beside a function as short as relu the loop would show, so that takes two a turn. */
EDGERNN_INLINE void edgernn_store_rows(const edgernn_activation *f, const int16_t *sums, int16_t *y,
                                       int32_t count)
{
    const int is_paired = EDGERNN_LANES == 1 && f->function <= EDGERNN_RELU;
    for (int32_t u = 0; u < count; u += is_paired ? 2 : EDGERNN_LANES) {
#ifdef EDGERNN_DSP
        if (f->function == EDGERNN_RELU && !f->input_shift && !f->output_shift) {
            uint32_t pair;
            __builtin_memcpy(&pair, sums + u, 4);
            __asm__("usat16 %0, #15, %0" : "+r"(pair));
            __builtin_memcpy(y + u, &pair, 4);
            continue;
        }
#endif
        edgernn_store(y + u, edgernn_of(f, sums + u));
        if (is_paired) {
            edgernn_store(y + u + 1, edgernn_of(f, sums + u + 1));
        }
    }
}

/* A matrix with groups has a gate for each. With x and h in its operand and h as its output, this
 * is also the simple RNN. */
EDGERNN_INLINE void edgernn_dense(const edgernn_dense_layer *layer, int32_t group,
                                  const edgernn_operand *x, int16_t *y)
{
    const edgernn_activation *f = &layer->activation;
    const int is_identity = f->function == EDGERNN_LINEAR && !f->input_shift && !f->output_shift;
    const int32_t rows = layer->matrix.rows;
    EDGERNN_ALIGNED int16_t sums[EDGERNN_TILE];
    for (int32_t first = 0; first < rows; first += EDGERNN_TILE) {
        if (is_identity && layer->is_aligned) {
            edgernn_sums(&layer->matrix, x, group, 1, first, y + first);
            continue;
        }
        edgernn_sums(&layer->matrix, x, group, 1, first, sums);
        edgernn_store_rows(f, sums, y + first, edgernn_tile_rows(rows, first));
    }
}

#endif
