/* edgernn runtime: from a keyword network's logits to detections, in integers.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_DETECTOR_H
#define EDGERNN_DETECTOR_H

#include "edgernn_core.h"
#include "edgernn_front_end_tables.h"

/* (feature - offset) * gain / 2^14, rounded as the model's quantize function rounds. */
EDGERNN_INLINE int32_t edgernn_encode_feature(int32_t feature, int32_t offset, int32_t gain,
                                              int32_t high)
{
    const int32_t scaled = (feature - offset) * gain;
    return edgernn_clamp((scaled + 8192 + (scaled >> 31)) >> 14, -high - 1, high);
}

/* Softmax into Q15. gain / 2^shift turns a gap between logits into halvings, in Q6. */
EDGERNN_INLINE void edgernn_probabilities(const int16_t *logits, int32_t count, uint32_t gain,
                                          int shift, uint16_t *probabilities)
{
    int32_t largest = logits[0];
    uint32_t total = 0;
    for (int32_t i = 1; i < count; i++) {
        largest = logits[i] > largest ? logits[i] : largest;
    }
    for (int32_t i = 0; i < count; i++) {
        const uint32_t halvings = ((uint32_t)(largest - logits[i]) * gain) >> shift;
        const uint32_t whole = halvings >> 6;
        probabilities[i] = whole < 16 ? (uint16_t)(edgernn_halving[halvings & 63] >> whole) : 0;
        total += probabilities[i];
    }
    const uint32_t reciprocal = 0x80000000u / total;
    for (int32_t i = 0; i < count; i++) {
        probabilities[i] = (uint16_t)((probabilities[i] * reciprocal) >> 16);
    }
}

/* Averages the recent probabilities into scores. Returns the best label of those that reach their
 * thresholds, or -1. */
EDGERNN_INLINE int32_t edgernn_best_label(const uint16_t *recent, const uint16_t *thresholds,
                                          int32_t count, uint16_t *scores)
{
    int32_t best = -1;
    for (int32_t i = 0; i < count; i++) {
        uint32_t total = 0;
        for (int32_t frame = 0; frame < EDGERNN_SMOOTHING_FRAMES; frame++) {
            total += recent[frame * count + i];
        }
        scores[i] = (uint16_t)(total / EDGERNN_SMOOTHING_FRAMES);
        if (scores[i] >= thresholds[i] && (best < 0 || scores[i] > scores[best])) {
            best = i;
        }
    }
    return best;
}

#endif
