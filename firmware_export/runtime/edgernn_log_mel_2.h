/* edgernn runtime: the log-mel-2 front end, from 512 samples to 32 features, in integers.
 * SPDX-License-Identifier: Apache-2.0
 *
 * The windowed frame is folded in half, which leaves every second bin of its spectrum. Each four of
 * its 256 samples make a row of two complex values, and each of those two columns gets a radix-4
 * FFT of 64 points, decimated in time. A last pass parts them into four real sequences' spectra,
 * and joins those. Values start in Q9, and each twiddle takes 2 bits. */
#ifndef EDGERNN_LOG_MEL_2_H
#define EDGERNN_LOG_MEL_2_H

#include "edgernn_butterfly.h"
#include "edgernn_log_mel_2_tables.h"

/* A butterfly in place, on a quarter of each value, rotated. */
EDGERNN_SHARED void edgernn_butterfly(edgernn_complex *z, int32_t span, const int32_t *twiddles)
{
    edgernn_complex legs[4];
    edgernn_twiddle(z + span, twiddles[0], legs + 1);
    edgernn_twiddle(z + 3 * span, twiddles[2], legs + 3);
    edgernn_twiddle(z + 2 * span, twiddles[1], legs + 2);
    legs[0].re = z->re >> 2, legs[0].im = z->im >> 2;
    edgernn_join(legs, z, span);
}

#ifdef EDGERNN_HELIUM
#include "edgernn_log_mel_2_helium.h"
#else
/* Two samples, each with the one half a frame later. A Hann window's halves sum to 1. */
EDGERNN_SHARED void edgernn_fold(const int16_t *early, const int16_t *hann, edgernn_complex *to)
{
    const int16_t *late = early + EDGERNN_WINDOW / 2;
#ifdef EDGERNN_DSP_INSTRUCTIONS
    int32_t re, im;
    const int32_t rising = edgernn_pair(hann);
    __asm__ volatile("smulbb %0, %2, %3\n  smultt %1, %2, %3"
            : "=&r"(re), "=r"(im) : "r"(edgernn_pair(early)), "r"(rising));
    __asm__ volatile("smlabb %0, %2, %3, %0\n  smlatt %1, %2, %3, %1"
            : "+&r"(re), "+r"(im) : "r"(edgernn_pair(late)), "r"(0x40004000 - rising));
    EDGERNN_IN_ORDER();
#else
    const int32_t re = late[0] * 16384 + (early[0] - late[0]) * hann[0];
    const int32_t im = late[1] * 16384 + (early[1] - late[1]) * hann[1];
#endif
    to->re = re >> 5, to->im = im >> 5;
}

/* The window, and the pass that needs no twiddles. It reverses the base-4 digits of each row. */
EDGERNN_FUNCTION void edgernn_first_pass(const int16_t *samples, edgernn_complex *z)
{
    for (int32_t n = 0; n < 8; n++) {
        const int32_t first = 16 * (n >> 1) + 2 * (n & 1);
        const int16_t *from = samples + first, *hann = edgernn_half_hann + first;
        edgernn_complex *to = z + 8 * (n >> 1) + (n & 1), legs[4];
        for (; to < z + 2 * EDGERNN_ROWS; to += 32, from += 4, hann += 4) {
            edgernn_fold(from, hann, legs);
            edgernn_fold(from + 128, hann + 128, legs + 2);
            edgernn_fold(from + 64, hann + 64, legs + 1);
            edgernn_fold(from + 192, hann + 192, legs + 3);
            edgernn_join(legs, to, 2);
        }
    }
}

/* Joins spectra of `span` points in fours, in both columns. */
EDGERNN_INLINE void edgernn_pass(edgernn_complex *z, int32_t span, const int32_t *twiddles)
{
    for (int32_t n = 0; n < EDGERNN_ROWS / 2 / span; n++) {
        edgernn_complex *at = z + 8 * span * (n >> 1) + (n & 1);
        const int32_t *own = twiddles;
        for (; own != twiddles + 3 * span; own += 3, at += 2) {
            EDGERNN_OPAQUE(at);
            EDGERNN_OPAQUE(own);
            edgernn_butterfly(at, 2 * span, own);
        }
    }
}
#endif

EDGERNN_FUNCTION void edgernn_middle_passes(edgernn_complex *z)
{
    edgernn_pass(z, 4, edgernn_twiddles_4);
    edgernn_pass(z, 16, edgernn_twiddles_16);
}

/* Rows k and 64 - k give twice each real sequence's bin k, and from those four bins' Q8 power. */
EDGERNN_FUNCTION void edgernn_last_pass(edgernn_complex *z, uint64_t *power)
{
    edgernn_complex *mirror = z + 2 * EDGERNN_ROWS;
    uint64_t *falling = power + EDGERNN_ROWS;
    mirror[0].re = z[0].re, mirror[0].im = z[0].im, mirror[1].re = z[1].re, mirror[1].im = z[1].im;
    for (const int32_t *twiddles = edgernn_twiddles_64; z <= mirror; twiddles += 3) {
        edgernn_complex bins[4];
        bins[0].re = z[0].re + mirror[0].re, bins[0].im = z[0].im - mirror[0].im;
        bins[1].re = z[0].im + mirror[0].im, bins[1].im = mirror[0].re - z[0].re;
        bins[2].re = z[1].re + mirror[1].re, bins[2].im = z[1].im - mirror[1].im;
        bins[3].re = z[1].im + mirror[1].im, bins[3].im = mirror[1].re - z[1].re;
        edgernn_butterfly(bins, 1, twiddles);
        falling[0] = edgernn_power(bins + 3);
        falling[EDGERNN_ROWS] = edgernn_power(bins + 2);
        power[EDGERNN_ROWS] = edgernn_power(bins + 1);
        power[0] = edgernn_power(bins);
        z += 2, mirror -= 2, power++, falling--;
    }
}

/* sum + power * weight, for a weight of at most 256. */
EDGERNN_INLINE uint64_t edgernn_add_weighted(uint64_t sum, uint64_t power, uint32_t weight)
{
    const uint32_t low = (uint32_t)power, high = (uint32_t)(power >> 32);
#if defined(EDGERNN_DSP_INSTRUCTIONS)
    __asm__("umlal %Q0, %R0, %1, %3\n  mla %R0, %2, %3, %R0"
            : "+&r"(sum) : "r"(low), "r"(high), "r"(weight));
    return sum;
#elif defined(EDGERNN_THUMB1)
    sum += (uint64_t)(high * weight) << 32 | (low & 0xffff) * weight;
    return sum + ((uint64_t)((low >> 16) * weight) << 16);
#else
    return sum + (uint64_t)low * weight + ((uint64_t)(high * weight) << 32);
#endif
}

/* Q8 log2(energy / floor), from the leading bit's place and a parabola in the next eight. */
EDGERNN_INLINE int16_t edgernn_log_energy(uint64_t energy)
{
    const int is_large = energy >> 40 != 0;
    const uint32_t top = (uint32_t)(is_large ? energy >> 32 : energy >> 8);
    const int32_t shift = edgernn_bits_beyond_nine(top), x = (int32_t)(top >> shift) & 255;
    const int32_t exponent = (is_large ? 32 : 8) + shift + 8 - EDGERNN_FLOOR_BITS;
    return (int16_t)(256 * exponent + x - ((x * (x - 256) * 91) >> 16));
}

/* Between two centres one triangle rises as the one before it falls, and the two sum to 256. */
EDGERNN_FUNCTION void edgernn_mel_bands(const uint64_t *power, int16_t *features)
{
    const uint8_t *height = edgernn_bin_height + edgernn_segment_start[0];
    const uint64_t noise_floor = (uint64_t)1 << EDGERNN_FLOOR_BITS;
    uint64_t rising = noise_floor;
    power += edgernn_segment_start[0];
    for (int32_t band = -1; band < EDGERNN_BANDS; band++) {
        const uint8_t *const end = edgernn_bin_height + edgernn_segment_start[band + 2];
        uint64_t falling = rising;
        rising = noise_floor;
        do { /* every segment has a bin */
            const uint64_t bin = *power++;
            const uint32_t weight = *height++;
            EDGERNN_OPAQUE(power);
            EDGERNN_OPAQUE(height);
            rising = edgernn_add_weighted(rising, bin, weight);
            falling = edgernn_add_weighted(falling, bin, 256 - weight);
        } while (height != end);
        if (band >= 0) {
            features[band] = edgernn_log_energy(falling);
        }
    }
}

EDGERNN_FUNCTION void edgernn_log_mel(const int16_t *samples, int16_t *features)
{
    edgernn_complex z[2 * (EDGERNN_ROWS + 1)]; /* the last pass repeats the first row at the end */
    uint64_t power[2 * EDGERNN_ROWS + 1];
    edgernn_first_pass(samples, z);
    edgernn_middle_passes(z);
    edgernn_last_pass(z, power);
    edgernn_mel_bands(power, features);
}

#endif
