/* edgernn runtime: from a word's tries to its template and threshold.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_ENROLMENT_H
#define EDGERNN_ENROLMENT_H

#include "edgernn_checksum.h"
#include "edgernn_vectors.h"
#include "edgernn_words.h"

/* The most frames that a template is matched against. */
#define EDGERNN_LONGEST_SPAN (EDGERNN_LONGEST_WORD + EDGERNN_TAIL_STEPS + 2 * EDGERNN_SLACK_STEPS)

typedef struct {
    const int8_t *frames;
    int32_t length;
} edgernn_span;

typedef uint8_t edgernn_ways[(EDGERNN_LONGEST_TEMPLATE + 3) / 4];

/* The best score of the pattern anywhere in what was heard. Unless `paired` is NULL, it gets the
 * heard frame that this match pairs with each frame of the pattern. */
EDGERNN_APART int32_t edgernn_best_score(edgernn_span pattern, edgernn_span heard, uint8_t *paired)
{
    uint16_t sums[EDGERNN_LONGEST_TEMPLATE][2];
    edgernn_ways ways[EDGERNN_LONGEST_SPAN];
    edgernn_clear(sums, sizeof sums);
    edgernn_clear(ways, sizeof ways);
    int32_t best = 0, step = 0;
    for (int32_t t = 0; t < heard.length; t++) {
        const int32_t total = edgernn_warp(pattern.frames, pattern.length, heard.frames + t * EDGERNN_FRAME_SIZE, sums, ways[t]);
        if (total > best) {
            best = total, step = t;
        }
    }
    int32_t way = EDGERNN_ONE_STEP_EARLIER;
    for (int32_t i = pattern.length - 1; paired && i >= 0; i--) {
        paired[i] = (uint8_t)step;
        /* No more than two frames of the pattern share a step. */
        way = way == EDGERNN_AT_THE_SAME_STEP ? (int32_t)EDGERNN_ONE_STEP_EARLIER : ways[step][i / 4] >> i % 4 * 2 & 3;
        step -= way == EDGERNN_ONE_STEP_EARLIER ? 1 : way == EDGERNN_TWO_STEPS_EARLIER ? 2 : 0;
        step = step < 0 ? 0 : step;
    }
    return edgernn_word_score(best, pattern.length);
}

/* Other speech is more often like a short word, or one whose frames change little. */
EDGERNN_APART int32_t edgernn_word_threshold(edgernn_span word)
{
    int32_t steadiness = 0;
    for (int32_t i = 1; i < word.length; i++) {
        steadiness += edgernn_likeness(word.frames + i * EDGERNN_FRAME_SIZE, word.frames + (i - 1) * EDGERNN_FRAME_SIZE);
    }
    steadiness /= word.length - 1;
    int32_t threshold = EDGERNN_THRESHOLD_BASE + (EDGERNN_THRESHOLD_BY_STEADINESS * steadiness >> EDGERNN_LIKENESS_BITS);
    threshold += ((int32_t)EDGERNN_THRESHOLD_BY_SHORTNESS << 8) / edgernn_square_root((uint32_t)word.length << 16);
    return edgernn_clamp(threshold, 0, EDGERNN_HIGHEST_THRESHOLD);
}

/* Whether a word with this threshold would often fire for what is said. */
EDGERNN_INLINE int edgernn_fires_for(edgernn_span word, int32_t threshold, edgernn_span said)
{
    return edgernn_best_score(word, said, NULL) >= threshold + EDGERNN_ALIKENESS;
}

#endif
