/* edgernn runtime: 512 samples to 40 log-mel features, in integers.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_FRONT_END_H
#define EDGERNN_FRONT_END_H

#include "edgernn_core.h"
#include "edgernn_front_end_tables.h"

#define EDGERNN_POINTS (EDGERNN_WINDOW / 2) /* the real FFT is a complex one of half the length */

typedef struct {
    int32_t re, im;
} edgernn_complex;

/* Half of x * exp(-j angle). A twiddle has the Q15 cosine in its low half and the sine above. */
EDGERNN_INLINE edgernn_complex edgernn_rotate(int32_t re, int32_t im, int32_t twiddle)
{
    edgernn_complex result;
#ifdef EDGERNN_DSP
    int32_t cross;
    __asm__("smulwb %0, %1, %2" : "=r"(result.re) : "r"(re), "r"(twiddle));
    __asm__("smlawt %0, %1, %2, %0" : "+r"(result.re) : "r"(im), "r"(twiddle));
    __asm__("smulwb %0, %1, %2" : "=r"(result.im) : "r"(im), "r"(twiddle));
    __asm__("smulwt %0, %1, %2" : "=r"(cross) : "r"(re), "r"(twiddle));
    result.im -= cross;
#else
#define EDGERNN_TOP(x, factor) (((x) >> 16) * (factor) + ((((x) & 0xffff) * (factor)) >> 16))
    const int32_t cosine = (int16_t)twiddle, sine = twiddle >> 16;
    result.re = EDGERNN_TOP(re, cosine) + EDGERNN_TOP(im, sine);
    result.im = EDGERNN_TOP(im, cosine) - EDGERNN_TOP(re, sine);
#endif
    return result;
}

/* Removes the frame's mean and applies the window, giving Q8. */
EDGERNN_INLINE void edgernn_window(const int16_t *samples, edgernn_complex *z)
{
    int32_t sum = 0;
    for (const int16_t *s = samples; s != samples + EDGERNN_WINDOW; s += 8) {
        sum += s[0] + s[1] + s[2] + s[3] + s[4] + s[5] + s[6] + s[7];
    }
    const int32_t mean = sum >> 9;
    for (const int16_t *hann = edgernn_hann; hann != edgernn_hann + EDGERNN_WINDOW; hann += 4, samples += 4, z += 2) {
        z[0].re = ((samples[0] - mean) * hann[0]) >> 6;
        z[0].im = ((samples[1] - mean) * hann[1]) >> 6;
        z[1].re = ((samples[2] - mean) * hann[2]) >> 6;
        z[1].im = ((samples[3] - mean) * hann[3]) >> 6;
    }
}

/* One pass of radix-4 decimation in frequency. All but the last halve their results. */
EDGERNN_INLINE void edgernn_fft_pass(edgernn_complex *z, int32_t span)
{
    for (int32_t k = 0; k < span; k++) {
        const int32_t angle = k * (EDGERNN_WINDOW / 4 / span);
        const int32_t w1 = edgernn_twiddles[angle], w2 = edgernn_twiddles[2 * angle], w3 = edgernn_twiddles[3 * angle];
        for (int32_t at = k; at < EDGERNN_POINTS; at += 4 * span) {
            edgernn_complex *a = z + at, *b = a + span, *c = b + span, *d = c + span;
            const int32_t sum_re = a->re + c->re, sum_im = a->im + c->im;
            const int32_t gap_re = a->re - c->re, gap_im = a->im - c->im;
            const int32_t other_re = b->re + d->re, other_im = b->im + d->im;
            const int32_t turn_re = b->im - d->im, turn_im = d->re - b->re;
            if (span > 1) {
                *a = (edgernn_complex){(sum_re + other_re) >> 1, (sum_im + other_im) >> 1};
                *c = edgernn_rotate(sum_re - other_re, sum_im - other_im, w2);
                *b = edgernn_rotate(gap_re + turn_re, gap_im + turn_im, w1);
                *d = edgernn_rotate(gap_re - turn_re, gap_im - turn_im, w3);
            } else {
                *a = (edgernn_complex){sum_re + other_re, sum_im + other_im};
                *c = (edgernn_complex){sum_re - other_re, sum_im - other_im};
                *b = (edgernn_complex){gap_re + turn_re, gap_im + turn_im};
                *d = (edgernn_complex){gap_re - turn_re, gap_im - turn_im};
            }
        }
    }
}

/* Turns the packed spectrum into the real signal's, in Q1, two bins at a time and in place. */
EDGERNN_INLINE void edgernn_untangle(edgernn_complex *z)
{
    for (int32_t k = 1; k <= EDGERNN_POINTS / 2; k++) {
        edgernn_complex *low = z + edgernn_bin_place[k], *high = z + edgernn_bin_place[EDGERNN_POINTS - k];
        const int32_t even_re = (low->re + high->re) >> 1, even_im = (low->im - high->im) >> 1;
        const edgernn_complex odd = edgernn_rotate(low->im + high->im, high->re - low->re, edgernn_twiddles[k]);
        *low = (edgernn_complex){(even_re + odd.re) >> 4, (even_im + odd.im) >> 4};
        *high = (edgernn_complex){(even_re - odd.re) >> 4, (even_im - odd.im) >> 4};
    }
}

/* Q8 log2(1 + energy / floor), from the leading bit's place and the eight bits after it. */
EDGERNN_INLINE int16_t edgernn_log_energy(uint64_t energy)
{
    const uint64_t total = energy + ((uint64_t)1 << EDGERNN_FLOOR_BITS);
    const int is_large = total >> 40 != 0;
    uint32_t top = (uint32_t)(is_large ? total >> 32 : total >> 8);
    int32_t exponent = (is_large ? 32 : 8) + 8 - EDGERNN_FLOOR_BITS;
    for (; top >> 13; top >>= 5) {
        exponent += 5;
    }
    for (; top >> 9; top >>= 1) {
        exponent++;
    }
    return (int16_t)(256 * exponent + edgernn_log2_fraction[top & 255]);
}

EDGERNN_FUNCTION void edgernn_log_mel(const int16_t *samples, int16_t *features)
{
    edgernn_complex z[EDGERNN_POINTS];
    uint64_t rising = 0;
    edgernn_window(samples, z);
    edgernn_fft_pass(z, 64);
    edgernn_fft_pass(z, 16);
    edgernn_fft_pass(z, 4);
    edgernn_fft_pass(z, 1);
    edgernn_untangle(z);

    /* Between two centres one triangle rises as the one before it falls, and the two sum to 256. */
    for (int32_t segment = 0; segment <= EDGERNN_BANDS; segment++) {
        const uint64_t risen = rising;
        uint64_t total = 0;
        rising = 0;
        for (int32_t k = edgernn_segment_start[segment]; k != edgernn_segment_start[segment + 1]; k++) {
            const edgernn_complex bin = z[edgernn_bin_place[k]];
            const uint64_t power = (uint64_t)((int64_t)bin.re * bin.re + (int64_t)bin.im * bin.im);
            total += power;
            rising += power * edgernn_bin_height[k];
        }
        if (segment > 0) {
            features[segment - 1] = edgernn_log_energy(risen + 256 * total - rising);
        }
    }
}

#endif
