/* edgernn runtime: from a keyword network's logits to detections, in integers.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_DETECTOR_H
#define EDGERNN_DETECTOR_H

#include "edgernn_core.h"

/* (feature - offset) * gain / 2^14, rounded as the model's quantize function rounds. It wraps
 * for numbers that no export has. */
EDGERNN_INLINE int32_t edgernn_encode_feature(int32_t feature, int32_t offset, int32_t gain,
                                              int32_t high)
{
    const uint32_t scaled = (uint32_t)(feature - offset) * (uint32_t)gain;
    return edgernn_clamp((int32_t)(scaled + 8192 - (scaled >> 31)) >> 14, -high - 1, high);
}

/* Averages the recent probabilities into scores. Returns the best label of those that reach their
 * thresholds, or -1. */
EDGERNN_INLINE int32_t edgernn_best_label(const uint16_t *recent, uint32_t steps,
                                          const uint16_t *thresholds, int32_t count,
                                          uint16_t *scores)
{
    int32_t best = -1;
    for (int32_t i = 0; i < count; i++) {
        uint32_t total = 0;
        for (int32_t step = 0; step < (int32_t)steps; step++) {
            total += recent[step * count + i];
        }
        scores[i] = (uint16_t)(total / steps);
        if (scores[i] >= thresholds[i] && (best < 0 || scores[i] > scores[best])) {
            best = i;
        }
    }
    return best;
}

#endif
