/* edgernn runtime: Dense and the recurrent cells, as their equations, for any core.
 * SPDX-License-Identifier: Apache-2.0
 *
 * A cell works through its units a tile at a time, so its stack does not grow with its gates. It
 * may overwrite h as it goes, because the operand holds a copy. */
#ifndef EDGERNN_CELLS_H
#define EDGERNN_CELLS_H

#include "edgernn_vectors.h"

#if defined(EDGERNN_HELIUM)
#include "edgernn_product_helium.h"
#elif defined(EDGERNN_DSP)
#include "edgernn_product_dsp.h"
#elif defined(EDGERNN_THUMB1)
#include "edgernn_product_thumb1.h"
#elif defined(EDGERNN_THUMB2)
#include "edgernn_product_thumb2.h"
#else
#include "edgernn_product_portable.h"
#endif

#define EDGERNN_TILE 32

/* The weights lie tile by tile, within a tile gate by gate, and within a gate block by block. */
typedef struct {
    void (*kernel)(const edgernn_weight *, const edgernn_operand *, int16_t *sums, int32_t blocks);
    const edgernn_weight *weights;
    int32_t gates, rows, columns;
    const int16_t *gains; /* EDGERNN_PADDED(rows) for each gate, or NULL */
    int gain_shift;
} edgernn_matrix;

typedef struct {
    edgernn_matrix matrix;
    edgernn_activation activation;
} edgernn_dense_layer;

typedef struct {
    edgernn_matrix matrix; /* input, forget, candidate and output, over x and h */
    edgernn_activation gate, candidate, squash;
    int gate_bits, write_shift, output_shift;
} edgernn_lstm_layer;

typedef struct {
    edgernn_matrix from_x, from_h; /* update, reset and candidate */
    edgernn_activation gate, candidate;
    int gate_bits;
    int bounded; /* h and the candidate lie within 16383 of zero, so their mix cannot overflow */
} edgernn_gru_layer;

/* Rows are stored in whole blocks and whole vectors. */
EDGERNN_INLINE int32_t edgernn_stored_rows(const edgernn_matrix *m)
{
    return EDGERNN_ROUND_UP(EDGERNN_ROUND_UP(m->rows, EDGERNN_BLOCK_ROWS), EDGERNN_LANES);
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
    const int32_t rows = edgernn_tile_rows(edgernn_stored_rows(m), first);
    const int32_t blocks = (int32_t)((uint32_t)rows / EDGERNN_BLOCK_ROWS);
    const int32_t blocks_before = (int32_t)((uint32_t)first / EDGERNN_BLOCK_ROWS) * m->gates;
    const edgernn_weight *weights = m->weights + (blocks_before + gate * blocks) * block;
    if (rows == stride) {
        m->kernel(weights, x, sums, gates * blocks);
    } else {
        for (int32_t g = 0; g < gates; g++) {
            m->kernel(weights + g * blocks * block, x, sums + g * stride, blocks);
        }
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

/* With x and h in its operand and h as its output, this is also the simple RNN. */
EDGERNN_INLINE void edgernn_dense(const edgernn_dense_layer *layer, const edgernn_operand *x,
                                  int16_t *y)
{
    EDGERNN_ALIGNED int16_t sums[EDGERNN_TILE];
    for (int32_t first = 0; first < layer->matrix.rows; first += EDGERNN_TILE) {
        const int32_t count = edgernn_tile_rows(layer->matrix.rows, first);
        edgernn_sums(&layer->matrix, x, 0, 1, first, sums);
        for (int32_t u = 0; u < count; u += EDGERNN_LANES) {
            edgernn_store(y + first + u, edgernn_of(&layer->activation, sums + u));
        }
    }
}

/* c = f * c + i * g, and h = o * tanh(c) */
EDGERNN_INLINE void edgernn_lstm(const edgernn_lstm_layer *layer, const edgernn_operand *x_and_h,
                                 int16_t *h, int16_t *c)
{
    const edgernn_activation *gate = &layer->gate;
    const int32_t units = layer->matrix.rows, stride = edgernn_stride(&layer->matrix);
    EDGERNN_ALIGNED int16_t sums[4 * EDGERNN_TILE];
    for (int32_t first = 0; first < units; first += EDGERNN_TILE) {
        const int16_t *sum = sums, *end = sums + edgernn_tile_rows(units, first);
        edgernn_sums(&layer->matrix, x_and_h, 0, 4, first, sums);
        for (; sum < end; sum += EDGERNN_LANES, h += EDGERNN_LANES, c += EDGERNN_LANES) {
            edgernn_lanes i = edgernn_of(gate, sum);
            edgernn_lanes g = edgernn_of(&layer->candidate, sum + 2 * stride);
            edgernn_lanes written = edgernn_gated(gate, i, g, layer->write_shift);
            edgernn_lanes f = edgernn_of(gate, sum + stride);
            edgernn_lanes kept = edgernn_gated(gate, f, edgernn_load(c), layer->gate_bits);
            edgernn_lanes cell = edgernn_saturate(edgernn_add(kept, written));
            edgernn_store(c, cell);
            edgernn_lanes shown = edgernn_activate(&layer->squash, cell, 0);
            edgernn_lanes o = edgernn_of(gate, sum + 3 * stride);
            edgernn_store(h, edgernn_gated(gate, o, shown, layer->output_shift));
        }
    }
}

/* h = n + z * (h - n) */
EDGERNN_INLINE void edgernn_gru_mix(const edgernn_gru_layer *layer, edgernn_lanes z,
                                    edgernn_lanes n, int16_t *h)
{
    edgernn_lanes gap = edgernn_subtract(edgernn_load(h), n);
    gap = layer->bounded ? gap : edgernn_saturate(gap);
    n = edgernn_add(n, edgernn_gated(&layer->gate, z, gap, layer->gate_bits));
    edgernn_store(h, layer->bounded ? n : edgernn_saturate(n));
}

/* n = tanh(W x + r * (U h)) */
EDGERNN_INLINE void edgernn_gru_reset_after(const edgernn_gru_layer *layer,
                                            const edgernn_operand *x, const edgernn_operand *old_h,
                                            int16_t *h)
{
    const edgernn_activation *gate = &layer->gate;
    const int32_t units = layer->from_h.rows, stride = edgernn_stride(&layer->from_h);
    EDGERNN_ALIGNED int16_t sums[6 * EDGERNN_TILE];
    for (int32_t first = 0; first < units; first += EDGERNN_TILE) {
        const int16_t *from_x = sums, *end = sums + edgernn_tile_rows(units, first);
        edgernn_sums(&layer->from_x, x, 0, 3, first, sums);
        edgernn_sums(&layer->from_h, old_h, 0, 3, first, sums + 3 * stride);
        for (; from_x < end; from_x += EDGERNN_LANES, h += EDGERNN_LANES) {
#ifdef EDGERNN_THUMB1
            EDGERNN_OPAQUE(from_x); /* one pointer with six offsets, not six addresses */
#endif
            const int16_t *from_h = from_x + 3 * stride;
            edgernn_lanes r = edgernn_of_both(gate, from_x + stride, edgernn_load(from_h + stride));
            r = edgernn_gated(gate, r, edgernn_load(from_h + 2 * stride), layer->gate_bits);
            edgernn_lanes n = edgernn_of_both(&layer->candidate, from_x + 2 * stride, r);
            edgernn_gru_mix(layer, edgernn_of_both(gate, from_x, edgernn_load(from_h)), n, h);
        }
    }
}

/* n = tanh(W x + U (r * h)), so all of r * h must be in `reset_h` before any n. */
EDGERNN_INLINE void edgernn_gru_reset_before(const edgernn_gru_layer *layer,
                                             const edgernn_operand *x, const edgernn_operand *old_h,
                                             edgernn_operand *reset_h, int16_t *h)
{
    const edgernn_activation *gate = &layer->gate;
    const int32_t units = layer->from_h.rows;
    EDGERNN_ALIGNED int16_t sums[4][EDGERNN_TILE];
    for (int32_t first = 0; first < units; first += EDGERNN_TILE) {
        const int32_t count = edgernn_tile_rows(units, first);
        edgernn_sums(&layer->from_x, x, 1, 1, first, sums[0]);
        edgernn_sums(&layer->from_h, old_h, 1, 1, first, sums[1]);
        for (int32_t u = 0; u < count; u += EDGERNN_LANES) {
            edgernn_lanes r = edgernn_of_both(gate, sums[0] + u, edgernn_load(sums[1] + u));
            r = edgernn_gated(gate, r, edgernn_load(h + first + u), layer->gate_bits);
            edgernn_store(sums[0] + u, r);
        }
        edgernn_append(reset_h, first, sums[0], count);
    }
    for (int32_t first = 0; first < units; first += EDGERNN_TILE) {
        const int32_t count = edgernn_tile_rows(units, first);
        edgernn_sums(&layer->from_x, x, 0, 1, first, sums[0]);
        edgernn_sums(&layer->from_h, old_h, 0, 1, first, sums[1]);
        edgernn_sums(&layer->from_x, x, 2, 1, first, sums[2]);
        edgernn_sums(&layer->from_h, reset_h, 2, 1, first, sums[3]);
        for (int32_t u = 0; u < count; u += EDGERNN_LANES) {
            edgernn_lanes n = edgernn_load(sums[3] + u);
            n = edgernn_of_both(&layer->candidate, sums[2] + u, n);
            edgernn_lanes z = edgernn_of_both(gate, sums[0] + u, edgernn_load(sums[1] + u));
            edgernn_gru_mix(layer, z, n, h + first + u);
        }
    }
}

#endif
