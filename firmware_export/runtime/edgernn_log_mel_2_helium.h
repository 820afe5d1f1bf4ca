/* edgernn runtime: the first three passes of edgernn_log_mel_2.h, with a row in each vector.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_LOG_MEL_2_HELIUM_H
#define EDGERNN_LOG_MEL_2_HELIUM_H

#include "edgernn_butterfly.h"
#include "edgernn_log_mel_2_tables.h"

EDGERNN_INLINE int32x4_t edgernn_fold(const int16_t *early, const int16_t *hann)
{
    const int32x4_t late = vldrhq_s32(early + EDGERNN_WINDOW / 2);
    const int32x4_t rise = vmulq_s32(vsubq_s32(vldrhq_s32(early), late), vldrhq_s32(hann));
    return vshrq_n_s32(vmlaq_n_s32(rise, late, 16384), 5);
}

/* A butterfly, whose results go `span` rows apart. */
EDGERNN_INLINE void edgernn_store_joined(int32x4_t a, int32x4_t b, int32x4_t c, int32x4_t d,
                                         int32_t *to, int32_t span)
{
    int32x4_t results[4];
    edgernn_join_rows(a, b, c, d, results);
    vstrwq_s32(to, results[0]);
    vstrwq_s32(to + 8 * span, results[2]);
    vstrwq_s32(to + 4 * span, results[1]);
    vstrwq_s32(to + 12 * span, results[3]);
}

/* Row n's butterfly goes to the rows that its base-4 digits give in reverse. */
EDGERNN_FUNCTION void edgernn_first_pass(const int16_t *samples, edgernn_complex *z)
{
    const int16_t *hann = edgernn_half_hann;
    EDGERNN_ROLLED
    for (int32_t n = 0; n < EDGERNN_ROWS / 4; n++, samples += 4, hann += 4) {
        edgernn_store_joined(edgernn_fold(samples, hann), edgernn_fold(samples + 64, hann + 64),
                             edgernn_fold(samples + 128, hann + 128),
                             edgernn_fold(samples + 192, hann + 192),
                             (int32_t *)z + 4 * (16 * (n & 3) + (n & 12)), 1);
    }
}

EDGERNN_INLINE void edgernn_pass(edgernn_complex *z, int32_t span, const int32_t *twiddles)
{
    EDGERNN_ROLLED
    for (int32_t k = 0; k < span; k++, twiddles += 3) {
        const int32_t first = twiddles[0], second = twiddles[1], third = twiddles[2];
        EDGERNN_ROLLED
        for (int32_t start = 0; start < EDGERNN_ROWS; start += 4 * span) {
            int32_t *row = (int32_t *)z + 4 * (start + k);
            edgernn_store_joined(vshrq_n_s32(vldrwq_s32(row), 2),
                                 edgernn_rotate_row(row + 4 * span, first),
                                 edgernn_rotate_row(row + 8 * span, second),
                                 edgernn_rotate_row(row + 12 * span, third), row, span);
        }
    }
}

#endif
