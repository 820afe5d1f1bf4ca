/* edgernn runtime: moves frames between the stages of a model that needs its whole sequence.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_CHAIN_H
#define EDGERNN_CHAIN_H

#include "edgernn_vectors.h"

/* How a buffer lies in memory: rows of `width` elements that start `pitch` apart. */
typedef struct {
    int32_t width, pitch;
    int is_int8;
} edgernn_layout;

typedef struct {
    edgernn_layout layout;
    int32_t width, frames, first; /* step t reads `frames` frames from first + t * frames */
    int reverse;                  /* frames count from the end */
    int edge;                     /* beyond either end lies the nearest frame, not zeros */
} edgernn_feed;

typedef struct {
    edgernn_layout layout;
    int32_t frames, skip; /* each step makes `frames` frames; the first `skip` are warm-up */
    int last, reverse;
} edgernn_result;

EDGERNN_FUNCTION void edgernn_fetch(const edgernn_feed *feed, const void *buffer, int32_t length,
                                    int32_t step, int16_t *to)
{
    const edgernn_layout *layout = &feed->layout;
    for (int32_t i = 0; i < feed->frames; i++) {
        const int32_t wanted = feed->first + step * feed->frames + i;
        const int32_t nearest = edgernn_clamp(wanted, 0, length - 1);
        int32_t element = (feed->reverse ? length - 1 - nearest : nearest) * feed->width;
        int32_t left = feed->width;
        while (left > 0 && wanted != nearest && !feed->edge) {
            *to++ = 0;
            left--;
        }
        while (left > 0) { /* after a reshape, a frame is not a row */
            const int32_t column = element % layout->width;
            const int32_t count = edgernn_clamp(left, 0, layout->width - column);
            const int32_t at = element / layout->width * layout->pitch + column;
            if (layout->is_int8) {
                edgernn_widen(to, (const int8_t *)buffer + at, count);
            } else {
                edgernn_copy(to, (const int16_t *)buffer + at, count);
            }
            to += count, element += count, left -= count;
        }
    }
}

EDGERNN_FUNCTION void edgernn_keep(const edgernn_result *result, void *buffer, int32_t length,
                                   int32_t step, const int16_t *from)
{
    const edgernn_layout *layout = &result->layout;
    for (int32_t i = 0; i < result->frames; i++, from += layout->width) {
        const int32_t frame = step * result->frames + i - result->skip;
        const int32_t row = result->last ? 0 : result->reverse ? length - 1 - frame : frame;
        const int32_t at = row * layout->pitch;
        if (frame < (result->last ? length - 1 : 0) || frame >= length) {
            continue;
        }
        if (layout->is_int8) {
            edgernn_narrow((int8_t *)buffer + at, from, layout->width);
        } else {
            edgernn_copy((int16_t *)buffer + at, from, layout->width);
        }
    }
}

#endif
