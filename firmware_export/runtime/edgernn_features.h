/* edgernn runtime: the last steps from a spectrum to a network's input.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_FEATURES_H
#define EDGERNN_FEATURES_H

#include "edgernn_complex.h"

/* A Q16 logarithm in Q8, as it waits for its clip's peak. */
EDGERNN_INLINE int16_t edgernn_held_log(int32_t logarithm)
{
    return (int16_t)((logarithm + 128) >> 8);
}

EDGERNN_INLINE int32_t edgernn_peak(const int16_t *held, int32_t count)
{
    int32_t peak = held[0];
    for (int32_t i = 1; i < count; i++) {
        peak = held[i] > peak ? held[i] : peak;
    }
    return peak;
}

/* Back to Q16: none under `least`, and counted from `origin`. */
EDGERNN_INLINE void edgernn_release_logs(const int16_t *held, int32_t count, int32_t least,
                                         int32_t origin, int32_t *logs)
{
    for (int32_t i = 0; i < count; i++) {
        logs[i] = ((held[i] > least ? held[i] : least) - origin) * 256;
    }
}

EDGERNN_FUNCTION void edgernn_cepstra(const int32_t *logs, int32_t bands, const int16_t *cosines,
                                      int32_t count, int32_t *cepstra)
{
    for (int32_t i = 0; i < count; i++) {
        int32_t sum = 0;
        for (const int32_t *from = logs; from != logs + bands; from++) {
            sum += edgernn_upper(*from, *cosines++);
        }
        cepstra[i] = sum;
    }
}

/* (value - offset) * 2^shift * gain / 2^(16 + last_shift), rounded, and within the input's range.
 * It wraps for numbers that no export has. */
EDGERNN_INLINE int32_t edgernn_encode_value(int32_t value, int32_t offset, int32_t gain,
                                            int32_t shift, int32_t last_shift, int32_t high)
{
    const int32_t room = (int32_t)1 << 30 >> (shift & 31);
    const int32_t centred = edgernn_clamp((int32_t)((uint32_t)value - (uint32_t)offset), -room, room);
    const int32_t scaled = edgernn_upper((int32_t)((uint32_t)centred << (shift & 31)), gain);
    return edgernn_clamp((scaled + ((int32_t)1 << (last_shift - 1))) >> last_shift, -high - 1, high);
}

#endif
