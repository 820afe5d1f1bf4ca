/* edgernn runtime: weighted sums of a spectrum's powers or magnitudes, and their logarithms.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_BANDS_H
#define EDGERNN_BANDS_H

#include "edgernn_band_tables.h"
#include "edgernn_fft.h"

/* For x from 0 to 1 in Q16. */
EDGERNN_INLINE uint32_t edgernn_interpolated(const uint16_t *curve, uint32_t x)
{
    const uint16_t *const near = curve + (x >> (16 - EDGERNN_TABLE_BITS));
    const uint32_t share = x & ((1 << (16 - EDGERNN_TABLE_BITS)) - 1);
    return near[0] + (((uint32_t)(near[1] - near[0]) * share) >> (16 - EDGERNN_TABLE_BITS));
}

/* The leading 32 bits of x, which is not 0, and how many bits it has. */
EDGERNN_INLINE uint32_t edgernn_leading_bits(uint64_t x, int32_t *length)
{
    const uint32_t low = (uint32_t)x, high = (uint32_t)(x >> 32);
    const int32_t bits = edgernn_bit_length(high ? high : low);
    *length = high ? 32 + bits : bits;
    return high ? high << (32 - bits) | low >> 1 >> (bits - 1) : low << (32 - bits);
}

#if EDGERNN_BAND_POWER == 1
/* Puts each bin's magnitude in the place of its real part. */
EDGERNN_INLINE void edgernn_take_magnitudes(edgernn_spectrum *spectrum)
{
    edgernn_complex *bin = spectrum->bins + EDGERNN_FIRST_BIN;
    for (; bin <= spectrum->bins + EDGERNN_LAST_BIN; bin++) {
        const uint64_t power = edgernn_power(bin);
        if (power) {
            int32_t length;
            const uint32_t leading = edgernn_leading_bits(power, &length);
            const uint32_t root = edgernn_interpolated(edgernn_root_curve, leading >> (16 + (length & 1)));
            bin->re = (int32_t)(root << 16 >> (31 - (length + 1) / 2));
        }
    }
}
#endif

EDGERNN_INLINE uint64_t edgernn_band_sum(const edgernn_complex *bin, const int16_t *weight, const int16_t *end)
{
    uint64_t sum = 0;
    for (; weight != end; weight++, bin++) {
#if EDGERNN_BAND_POWER == 2
        const int32_t re = edgernn_upper(bin->re, *weight), im = edgernn_upper(bin->im, *weight);
#ifdef EDGERNN_DSP_INSTRUCTIONS /* where gcc would add the two squares first */
        __asm__("smlal %Q0, %R0, %1, %1\n  smlal %Q0, %R0, %2, %2" : "+&r"(sum) : "r"(re), "r"(im));
#else
        sum += edgernn_square(re) + edgernn_square(im);
#endif
#elif defined(EDGERNN_THUMB1)
        sum += (uint64_t)(uint32_t)((bin->re >> 16) * *weight) << 16;
        sum += (uint32_t)((bin->re & 0xffff) * *weight);
#else
        sum += (uint64_t)((int64_t)bin->re * *weight);
#endif
    }
    return sum;
}

EDGERNN_INLINE int32_t edgernn_band_log(uint64_t sum, int32_t band)
{
#if EDGERNN_BANDS_ADD
    sum += (uint64_t)edgernn_band_added[2 * band + 1] << 32 | edgernn_band_added[2 * band];
#endif
    if (!sum) {
        return EDGERNN_LOG_FLOOR;
    }
    int32_t length;
    const uint32_t fraction = edgernn_leading_bits(sum, &length) << 1 >> 16;
    const int32_t logarithm = 65536 * (length - 1) + edgernn_log_offset[band] +
                              2 * (int32_t)edgernn_interpolated(edgernn_log_curve, fraction);
    return logarithm > EDGERNN_LOG_FLOOR ? logarithm : EDGERNN_LOG_FLOOR;
}

/* Each band's Q16 logarithm, or with a `shift` of 0 or more its sum over 2^shift, up to 2^30. Bands
 * of magnitudes spoil the spectrum. */
#define EDGERNN_LOGARITHMS (-1)
EDGERNN_FUNCTION void edgernn_bands(edgernn_spectrum *spectrum, int32_t shift, int32_t *bands)
{
    const int16_t *weights = edgernn_band_weight;
#if EDGERNN_BAND_POWER == 1
    edgernn_take_magnitudes(spectrum);
#endif
    for (int32_t band = 0; band < EDGERNN_BANDS; band++) {
        const int16_t *const end = weights + edgernn_band_count[band];
        const uint64_t sum = edgernn_band_sum(spectrum->bins + edgernn_band_first[band], weights, end);
        if (shift < 0) {
            bands[band] = edgernn_band_log(sum, band);
        } else {
            bands[band] = sum >> shift >> 30 ? 1 << 30 : (int32_t)(sum >> shift);
        }
        weights = end;
    }
}

#endif
