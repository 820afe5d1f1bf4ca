/* edgernn runtime: the spectrum of a frame of samples, and its inverse, for any size.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Each two samples make one complex point, unless the size is odd. The complex FFT is Stockham's:
 * it goes to and fro between two arrays, and no point needs reordering. Each pass divides by at
 * least its radix, so no part of any point is ever beyond 2^30. */
#ifndef EDGERNN_FFT_H
#define EDGERNN_FFT_H

#include "edgernn_butterfly.h"
#include "edgernn_fft_tables.h"

#define EDGERNN_BIN_BITS 29 /* no part of a bin is larger than 2^this */

/* The bins, and room to work in. As `parts`, each real part is followed by its imaginary one. */
typedef union {
    edgernn_complex bins[EDGERNN_POINTS + 1];
    int32_t parts[2 * (EDGERNN_POINTS + 1)];
} edgernn_spectrum;

/* Goes before a loop, and so spells out a butterfly of radix 3 or 5. */
#if defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 8)
#define EDGERNN_TWICE_AT_ONCE _Pragma("GCC unroll 2")
#else
#define EDGERNN_TWICE_AT_ONCE
#endif

EDGERNN_INLINE int32_t edgernn_bit_length(uint32_t x)
{
#ifdef __ARM_FEATURE_CLZ
    return x ? 32 - __builtin_clz(x) : 0;
#else
    int32_t length = 0;
    for (int32_t jump = 16; jump > 0; jump >>= 1) {
        const int32_t shift = x >> jump ? jump : 0;
        x >>= shift, length += shift;
    }
    return length + (int32_t)x;
#endif
}

/* A quarter of a leg, rotated. The twiddles of a first pass are all 1. */
EDGERNN_INLINE void edgernn_leg(const edgernn_complex *x, int is_rotated, const int32_t *twiddle,
                                edgernn_complex *to)
{
    if (is_rotated) {
        edgernn_twiddle(x, *twiddle, to);
    } else {
        to->re = x->re >> 2, to->im = x->im >> 2;
    }
}

/* Two opposite legs share their cosines and sines. So they are kept as their sum and their gap, at
 * four times their size, since a product with a root takes two bits. */
EDGERNN_INLINE void edgernn_pair_legs(const edgernn_complex *from, int32_t pair, int32_t radix,
                                      int32_t columns, int is_rotated, int32_t shift,
                                      const int32_t *twiddles, edgernn_complex *paired)
{
    edgernn_complex a, b;
    edgernn_leg(from + (1 + pair) * columns, is_rotated, twiddles + pair, &a);
    edgernn_leg(from + (radix - 1 - pair) * columns, is_rotated, twiddles + radix - 2 - pair, &b);
    paired[0].re = 4 * ((a.re + b.re) >> shift), paired[0].im = 4 * ((a.im + b.im) >> shift);
    paired[1].re = 4 * ((a.re - b.re) >> shift), paired[1].im = 4 * ((a.im - b.im) >> shift);
}

/* Two opposite results likewise come from one sum by cosines and one by sines. */
EDGERNN_INLINE void edgernn_pair_results(const edgernn_complex *first, const edgernn_complex *paired,
                                         int32_t result, int32_t radix, const int32_t *roots,
                                         edgernn_complex *to, int32_t stride)
{
    int32_t even_re = first->re, even_im = first->im, odd_re = 0, odd_im = 0;
    EDGERNN_TWICE_AT_ONCE
    for (int32_t pair = 0, root = 0; pair < radix / 2; pair++, paired += 2) {
        root += result - (root + result < radix ? 0 : radix);
        const int32_t cosine = (int16_t)roots[root], sine = roots[root] >> 16;
        even_re += edgernn_upper(paired[0].re, cosine), even_im += edgernn_upper(paired[0].im, cosine);
        odd_re += edgernn_upper(paired[1].im, sine), odd_im -= edgernn_upper(paired[1].re, sine);
    }
    to[result * stride].re = even_re + odd_re, to[(radix - result) * stride].re = even_re - odd_re;
    to[result * stride].im = even_im + odd_im, to[(radix - result) * stride].im = even_im - odd_im;
}

EDGERNN_INLINE void edgernn_odd_pass(const edgernn_complex *from, edgernn_complex *to,
                                     int32_t radix, int32_t span, int32_t columns, int32_t shift,
                                     const int32_t *twiddles)
{
    const int32_t *const roots = twiddles + span * (radix - 1);
    for (int32_t k = 0; k < span; k++, twiddles += radix - 1, from += (radix - 1) * columns) {
        for (int32_t column = 0; column < columns; column++, from++, to++) {
            edgernn_complex paired[EDGERNN_LARGEST_RADIX - 1];
            EDGERNN_OPAQUE(from);
            EDGERNN_OPAQUE(to);
            const edgernn_complex first = {from->re >> 2 >> shift, from->im >> 2 >> shift};
            int32_t total_re = first.re, total_im = first.im;
            EDGERNN_TWICE_AT_ONCE
            for (int32_t pair = 0; pair < radix / 2; pair++) {
                edgernn_pair_legs(from, pair, radix, columns, span > 1, shift, twiddles, paired + 2 * pair);
                total_re += paired[2 * pair].re >> 2, total_im += paired[2 * pair].im >> 2;
            }
            to->re = total_re, to->im = total_im;
            EDGERNN_TWICE_AT_ONCE
            for (int32_t result = 1; result <= radix / 2; result++) {
                edgernn_pair_results(&first, paired, result, radix, roots, to, span * columns);
            }
        }
    }
}

/* Points k and POINTS - k, from the spectrum of the pairs to half that of the samples. */
EDGERNN_INLINE void edgernn_part_two(edgernn_complex *rising, edgernn_complex *falling,
                                     int32_t twiddle)
{
    const int32_t even_re = (rising->re + falling->re) >> 2, even_im = (rising->im - falling->im) >> 2;
    edgernn_complex odd = {rising->re - falling->re, rising->im + falling->im};
    edgernn_twiddle(&odd, twiddle, &odd);
    falling->re = even_re - odd.re, falling->im = odd.im - even_im;
    rising->re = even_re + odd.re, rising->im = even_im + odd.im;
}

#if defined(EDGERNN_HELIUM) && EDGERNN_HAS_EVEN_COLUMNS
#include "edgernn_fft_helium.h"
#else
EDGERNN_INLINE void edgernn_even_pass(const edgernn_complex *from, edgernn_complex *to,
                                      int32_t radix, int32_t span, int32_t columns,
                                      const int32_t *twiddles)
{
    const int32_t stride = span * columns;
    const edgernn_complex *const end = to + stride;
    for (; to != end; twiddles += radix - 1, from += (radix - 1) * columns) {
        const edgernn_complex *const row_end = to + columns;
        do {
            edgernn_complex legs[4];
            EDGERNN_OPAQUE(from);
            EDGERNN_OPAQUE(to);
            EDGERNN_OPAQUE(twiddles);
            edgernn_leg(from + columns, span > 1, twiddles, legs + 1);
            if (radix == 4) {
                edgernn_leg(from + 3 * columns, span > 1, twiddles + 2, legs + 3);
                edgernn_leg(from + 2 * columns, span > 1, twiddles + 1, legs + 2);
                edgernn_leg(from, 0, twiddles, legs);
                edgernn_join(legs, to, stride);
            } else {
                edgernn_leg(from, 0, twiddles, legs);
                to->re = legs[0].re + legs[1].re, to->im = legs[0].im + legs[1].im;
                to[stride].re = legs[0].re - legs[1].re, to[stride].im = legs[0].im - legs[1].im;
            }
            from++, to++;
        } while (columns > 1 && to != row_end);
    }
}

#if EDGERNN_FFT_SIZE % 2 == 0
EDGERNN_FUNCTION void edgernn_part(edgernn_spectrum *spectrum)
{
    edgernn_complex *rising = spectrum->bins, *falling = rising + EDGERNN_POINTS;
    for (const int32_t *twiddle = edgernn_parting_twiddles; rising <= falling; twiddle++) {
        edgernn_part_two(rising++, falling--, *twiddle);
    }
}
#endif

EDGERNN_INLINE void edgernn_taper_frame(const int16_t *samples, int32_t *to)
{
    const int16_t *taper = edgernn_taper;
    for (int32_t n = EDGERNN_FRAME / 4; n > 0; n--, samples += 4, taper += 4, to += 4) {
        to[0] = samples[0] * taper[0], to[1] = samples[1] * taper[1];
        to[2] = samples[2] * taper[2], to[3] = samples[3] * taper[3];
    }
    for (int32_t i = 0; i < EDGERNN_FRAME % 4; i++) {
        to[i] = samples[i] * taper[i];
    }
}

/* Makes the spectrum its conjugate, as large as it may be. Returns the shift. */
EDGERNN_INLINE int32_t edgernn_fill_bits(edgernn_spectrum *spectrum)
{
    edgernn_complex *const end = spectrum->bins + EDGERNN_BINS;
    int32_t sizes = 0;
    for (const edgernn_complex *bin = spectrum->bins; bin != end; bin++) {
        sizes |= (bin->re < 0 ? -bin->re : bin->re) | (bin->im < 0 ? -bin->im : bin->im);
    }
    const int32_t shift = edgernn_clamp(EDGERNN_BIN_BITS - edgernn_bit_length((uint32_t)sizes), 0, 31);
    int32_t factor = (int32_t)1 << shift, opposite = -factor;
    EDGERNN_OPAQUE(opposite);
    for (edgernn_complex *bin = spectrum->bins; bin != end; bin++) {
        bin->re *= factor, bin->im *= opposite;
    }
    return shift;
}
#endif

#define EDGERNN_COUNT_PASS(radix, span, columns, bits, twiddles) +1
#define EDGERNN_ENDS_IN_OTHER ((0 EDGERNN_FFT_PASSES(EDGERNN_COUNT_PASS)) % 2)

#define EDGERNN_TAKE_PASS(radix, span, columns, bits, twiddles)                \
    if ((radix) % 2) {                                                         \
        edgernn_odd_pass(from, to, radix, span, columns, (bits)-2, twiddles);  \
    } else {                                                                   \
        edgernn_even_pass(from, to, radix, span, columns, twiddles);           \
    }                                                                          \
    spoilt = from, from = to, to = spoilt;

/* The result is in `to` if EDGERNN_ENDS_IN_OTHER, and else back in `from`. */
EDGERNN_FUNCTION void edgernn_fft(edgernn_complex *from, edgernn_complex *to)
{
    edgernn_complex *spoilt;
    EDGERNN_FFT_PASSES(EDGERNN_TAKE_PASS)
}

/* The bins of EDGERNN_FRAME samples under the taper. */
EDGERNN_FUNCTION void edgernn_transform(const int16_t *samples, edgernn_spectrum *spectrum)
{
    edgernn_spectrum spare;
    edgernn_spectrum *const first = EDGERNN_ENDS_IN_OTHER ? &spare : spectrum;
    edgernn_taper_frame(samples, first->parts);
    for (int32_t i = EDGERNN_FRAME; i < EDGERNN_FFT_SIZE; i++) {
        first->parts[i] = 0;
        EDGERNN_IN_ORDER(); /* a compiler would call memset, which firmware may not have */
    }
#if EDGERNN_FFT_SIZE % 2
    for (int32_t i = EDGERNN_POINTS - 1; i >= 0; i--) {
        first->parts[2 * i] = first->parts[i], first->parts[2 * i + 1] = 0;
    }
#endif
    edgernn_fft(first->bins, EDGERNN_ENDS_IN_OTHER ? spectrum->bins : spare.bins);
#if EDGERNN_FFT_SIZE % 2
    for (int32_t i = 0; i < 2 * EDGERNN_BINS; i++) {
        spectrum->parts[i] >>= 1;
    }
#else
    spectrum->bins[EDGERNN_POINTS].re = spectrum->bins[0].re;
    spectrum->bins[EDGERNN_POINTS].im = spectrum->bins[0].im;
    edgernn_part(spectrum);
#endif
}

#if EDGERNN_FFT_SIZE % 2 == 0
/* Gives a frame's values, the odd ones negated, in one of the two arrays. A faint frame gets as
 * many bits as a loud one, so they are too large by 2^shift. */
EDGERNN_FUNCTION int32_t *edgernn_inverse(edgernn_spectrum *spectrum, edgernn_spectrum *spare,
                                          int32_t *shift)
{
    spectrum->bins[0].im = spectrum->bins[EDGERNN_POINTS].im = 0;
    *shift = edgernn_fill_bits(spectrum);
    edgernn_part(spectrum);
    edgernn_fft(spectrum->bins, spare->bins);
    return EDGERNN_ENDS_IN_OTHER ? spare->parts : spectrum->parts;
}
#endif

#endif
