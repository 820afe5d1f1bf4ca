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
typedef int32_t edgernn_band_term;

EDGERNN_INLINE int32_t edgernn_magnitude(const edgernn_complex *bin)
{
    const uint64_t power = edgernn_power(bin);
    if (!power) {
        return 0;
    }
    int32_t length;
    const uint32_t leading = edgernn_leading_bits(power, &length);
    const uint32_t root = edgernn_interpolated(edgernn_root_curve, leading >> (16 + (length & 1)));
    return (int32_t)(root << 16 >> (31 - (length + 1) / 2));
}

EDGERNN_INLINE uint64_t edgernn_with_term(uint64_t sum, const int32_t *magnitude, int32_t weight)
{
#ifdef EDGERNN_THUMB1
    sum += (uint64_t)(uint32_t)((*magnitude >> 16) * weight) << 16;
    return sum + (uint32_t)((*magnitude & 0xffff) * weight);
#else
    return sum + (uint64_t)((int64_t)*magnitude * weight);
#endif
}
#else
typedef edgernn_complex edgernn_band_term;

EDGERNN_INLINE uint64_t edgernn_with_term(uint64_t sum, const edgernn_complex *bin, int32_t weight)
{
    const int32_t re = edgernn_upper(bin->re, weight), im = edgernn_upper(bin->im, weight);
#ifdef EDGERNN_DSP_INSTRUCTIONS /* where gcc would add the two squares first */
    __asm__("smlal %Q0, %R0, %1, %1\n  smlal %Q0, %R0, %2, %2" : "+&r"(sum) : "r"(re), "r"(im));
    return sum;
#else
    return sum + edgernn_square(re) + edgernn_square(im);
#endif
}
#endif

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

/* Each band's Q16 logarithm, or with a `shift` of 0 or more its sum over 2^shift, up to 2^30. */
#define EDGERNN_LOGARITHMS (-1)
EDGERNN_FUNCTION void edgernn_bands(const edgernn_spectrum *spectrum, int32_t shift, int32_t *bands)
{
#if EDGERNN_BAND_POWER == 1
    int32_t terms[EDGERNN_LAST_BIN + 1];
    for (int32_t bin = EDGERNN_FIRST_BIN; bin <= EDGERNN_LAST_BIN; bin++) {
        terms[bin] = edgernn_magnitude(spectrum->bins + bin);
    }
#else
    const edgernn_complex *const terms = spectrum->bins;
#endif
    const int16_t *weight = edgernn_band_weight;
    for (int32_t band = 0; band < EDGERNN_BANDS; band++) {
        const edgernn_band_term *term = terms + edgernn_band_first[band];
        const int16_t *const end = weight + edgernn_band_count[band];
        uint64_t sum = 0;
        while (weight != end) {
            sum = edgernn_with_term(sum, term++, *weight++);
        }
        if (shift < 0) {
            bands[band] = edgernn_band_log(sum, band);
        } else {
            bands[band] = sum >> shift >> 30 ? 1 << 30 : (int32_t)(sum >> shift);
        }
    }
}

#endif
