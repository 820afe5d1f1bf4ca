/* edgernn runtime: from a network's outputs back to samples.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_SYNTHESIS_H
#define EDGERNN_SYNTHESIS_H

#include "edgernn_audio_tables.h"
#include "edgernn_fft.h"

/* output * gain / 2^(shift + 1), rounded, plus the offset. It wraps for numbers that no export has. */
EDGERNN_INLINE int32_t edgernn_decode_output(int32_t output, int32_t offset, int32_t gain,
                                             int32_t shift, int32_t limit)
{
    const int32_t scaled = ((output * gain >> (shift & 31)) + 1) >> 1;
    return edgernn_clamp(edgernn_wrapping_add(scaled, offset), -limit, limit);
}

EDGERNN_INLINE void edgernn_scale_bin(edgernn_complex *bin, int32_t gain)
{
    const int32_t re = edgernn_upper(bin->re, gain), im = edgernn_upper(bin->im, gain);
    bin->re = re, bin->im = im;
}

EDGERNN_INLINE void edgernn_turn_bin(edgernn_complex *bin, int32_t gain_re, int32_t gain_im)
{
    edgernn_twiddle(bin, -gain_im * 65536 + (gain_re & 65535), bin);
}

/* The gain of a bin that lies between two bands. */
EDGERNN_INLINE int32_t edgernn_spread_gain(const int16_t *gains, int32_t share)
{
    return gains[0] + (((gains[1] - gains[0]) * share) >> EDGERNN_SHARE_BITS);
}

/* Turns a spectrum, which it spoils, into a frame. That completes a hop of `samples`, and the rest of
 * it waits in `overlap`, whose last hop stays 0. */
EDGERNN_FUNCTION void edgernn_add_frame(edgernn_spectrum *spectrum, int32_t shift, int32_t *overlap,
                                        int16_t *samples)
{
    edgernn_spectrum spare;
    int32_t frame_shift;
    int32_t *const values = edgernn_inverse(spectrum, &spare, &frame_shift);
    shift = edgernn_clamp(shift + frame_shift, -30, 31);
    if (EDGERNN_RARELY(shift < 0)) { /* a frame near full scale, or beyond it */
        const int32_t room = (int32_t)1 << 30 >> -shift;
        for (int32_t i = 0; i < EDGERNN_FRAME; i++) {
            values[i] = edgernn_clamp(values[i], -room, room) * ((int32_t)1 << -shift);
        }
        shift = 0;
    }
    const int32_t *value = values, *earlier = overlap;
    const int16_t *taper = edgernn_synthesis_taper;
    while (value != values + EDGERNN_HOP) {
        const int32_t sum = edgernn_wrapping_add(*earlier++, edgernn_upper(*value++, *taper++) >> shift);
        *samples++ = (int16_t)edgernn_clamp(((sum >> (EDGERNN_OVERLAP_BITS - 1)) + 1) >> 1, -32768, 32767);
    }
    while (value != values + EDGERNN_FRAME) {
        *overlap++ = edgernn_wrapping_add(*earlier++, edgernn_upper(*value++, *taper++) >> shift);
    }
}

#endif
