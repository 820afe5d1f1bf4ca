/* edgernn runtime: the LSTM, as its equations. SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_LSTM_H
#define EDGERNN_LSTM_H

#include "edgernn_matrix.h"

typedef struct {
    edgernn_matrix matrix; /* input, forget, candidate and output, over x and h */
    edgernn_activation gate, candidate, squash;
    int gate_bits, write_shift, output_shift;
    /* Where each unit's c has a format of its own: EDGERNN_PADDED(units) factors into it, in Q14,
     * and as many back out of it, in Q0. Otherwise NULL. */
    const int16_t *cell_factors;
} edgernn_lstm_layer;

/* c = f * c + i * g, and h = o * tanh(c) */
EDGERNN_INLINE void edgernn_lstm(const edgernn_lstm_layer *layer, const edgernn_operand *x_and_h,
                                 int16_t *h, int16_t *c)
{
    const edgernn_activation *gate = &layer->gate;
    const int32_t units = layer->matrix.rows, stride = edgernn_stride(&layer->matrix);
    const int16_t *factor = layer->cell_factors;
    EDGERNN_ALIGNED int16_t sums[4 * EDGERNN_TILE];
    for (int32_t first = 0; first < units; first += EDGERNN_TILE) {
        const int16_t *sum = sums, *end = sums + edgernn_tile_rows(units, first);
        edgernn_sums(&layer->matrix, x_and_h, 0, 4, first, sums);
        for (; sum < end; sum += EDGERNN_LANES, h += EDGERNN_LANES, c += EDGERNN_LANES) {
            edgernn_lanes i = edgernn_of(gate, sum);
            edgernn_lanes g = edgernn_of(&layer->candidate, sum + 2 * stride);
            edgernn_lanes written = edgernn_gated(gate, i, g, layer->write_shift);
            if (layer->cell_factors) {
                written = edgernn_multiply(written, edgernn_load(factor), 14);
            }
            edgernn_lanes f = edgernn_of(gate, sum + stride);
            edgernn_lanes kept = edgernn_gated(gate, f, edgernn_load(c), layer->gate_bits);
            edgernn_lanes cell = edgernn_saturate(edgernn_add(kept, written));
            edgernn_store(c, cell);
            if (layer->cell_factors) {
                cell = edgernn_multiply(cell, edgernn_load(factor + EDGERNN_PADDED(units)), 0);
                cell = edgernn_saturate(cell);
                factor += EDGERNN_LANES;
            }
            edgernn_lanes shown = edgernn_activate(&layer->squash, cell, 0);
            edgernn_lanes o = edgernn_of(gate, sum + 3 * stride);
            edgernn_store(h, edgernn_gated(gate, o, shown, layer->output_shift));
        }
    }
}

#endif
