/* edgernn runtime: the GRU, as its equations. SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_GRU_H
#define EDGERNN_GRU_H

#include "edgernn_matrix.h"

typedef struct {
    edgernn_matrix from_x, from_h; /* update, reset and candidate */
    edgernn_activation gate, candidate;
    int gate_bits;
    int bounded; /* h and the candidate lie within 16383 of zero, so their mix cannot overflow */
} edgernn_gru_layer;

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
