/* edgernn runtime: the loops of edgernn_fft.h on vectors, with the same results.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_FFT_HELIUM_H
#define EDGERNN_FFT_HELIUM_H

/* The words at a vector of addresses, plus an offset. With "!" as `moves`, the addresses keep it.
 * These are in assembly because gcc does not know that its own functions for them touch memory. */
#define EDGERNN_GATHER(to, addresses, offset, moves) \
    __asm__ volatile("vldrw.u32 %q0, [%q1, #" #offset "]" moves : "=&w"(to), "+w"(addresses) : : "memory")
#define EDGERNN_SCATTER(from, addresses, offset) \
    __asm__ volatile("vstrw.32 %q0, [%q1, #" #offset "]" : : "w"(from), "w"(addresses) : "memory")

EDGERNN_INLINE uint32x4_t edgernn_addresses(const void *base, int32_t lead, const int8_t *offsets)
{
    return vaddq_n_u32(vreinterpretq_u32_s32(vldrbq_s32(offsets)), (uint32_t)(uintptr_t)base + (uint32_t)lead);
}

/* x * cosine / 2^16 and x * sine / 2^16, with a twiddle for each lane. */
EDGERNN_INLINE int32x4_t edgernn_by_cosines(int32x4_t x, int32x4_t twiddles)
{
    return vmulhq_s32(x, vshlq_n_s32(twiddles, 16));
}

EDGERNN_INLINE int32x4_t edgernn_by_sines(int32x4_t x, int32x4_t twiddles)
{
    return vmulhq_s32(x, vshlltq_n_s16(vreinterpretq_s16_s32(twiddles), 16));
}

EDGERNN_INLINE int32x4_t edgernn_rotate_each(int32x4_t x, int32x4_t twiddles)
{
    return vcaddq_rot270_s32(edgernn_by_cosines(x, twiddles), edgernn_by_sines(x, twiddles));
}

/* These move a pointer on for free. gcc would take an instruction to work out each address. */
EDGERNN_INLINE int32x4_t edgernn_next_row(int32_t **from)
{
    int32x4_t row;
    __asm__ volatile("vldrw.u32 %q0, [%1], #16" : "=w"(row), "+r"(*from) : : "memory");
    return row;
}

EDGERNN_INLINE void edgernn_append_row(int32_t **to, int32x4_t row)
{
    __asm__ volatile("vstrw.32 %q1, [%0], #16" : "+r"(*to) : "w"(row) : "memory");
}

/* Two butterflies. With a radix of 2, they have only the first two legs. */
EDGERNN_INLINE void edgernn_append_joined(int32_t **to, int32_t radix, int32x4_t a, int32x4_t b,
                                          int32x4_t c, int32x4_t d)
{
    int32x4_t results[4];
    edgernn_join_rows(a, b, c, d, results);
    edgernn_append_row(to, radix == 4 ? results[0] : vaddq_s32(a, b));
    edgernn_append_row(to + 1, radix == 4 ? results[1] : vsubq_s32(a, b));
    if (radix == 4) {
        edgernn_append_row(to + 2, results[2]);
        edgernn_append_row(to + 3, results[3]);
    }
}

/* The last pass has one column, so a vector holds two points, each with twiddles of its own. */
EDGERNN_INLINE void edgernn_last_pass(const edgernn_complex *from, int32_t **to, const int32_t *twiddles)
{
    static const int8_t leg_offsets[] = {0, 4, 32, 36}, twiddle_offsets[] = {0, 0, 12, 12};
    uint32x4_t legs = edgernn_addresses(from, -56, leg_offsets);
    uint32x4_t turns = edgernn_addresses(twiddles, -24, twiddle_offsets);
    EDGERNN_ROLLED
    for (int32_t n = EDGERNN_POINTS / 8; n > 0; n--) {
        int32x4_t a, b, c, d, turn;
        EDGERNN_GATHER(b, legs, 64, "!");
        EDGERNN_GATHER(turn, turns, 24, "!");
        b = edgernn_rotate_each(b, turn);
        EDGERNN_GATHER(d, legs, 16, "");
        EDGERNN_GATHER(turn, turns, 8, "");
        d = edgernn_rotate_each(d, turn);
        EDGERNN_GATHER(c, legs, 8, "");
        EDGERNN_GATHER(turn, turns, 4, "");
        c = edgernn_rotate_each(c, turn);
        EDGERNN_GATHER(a, legs, -8, "");
        edgernn_append_joined(to, 4, vshrq_n_s32(a, 2), b, c, d);
    }
}

/* The first pass has no twiddles. Here and in those that follow, a vector holds two columns. */
EDGERNN_INLINE void edgernn_first_pass(int32_t *points, int32_t **to, int32_t radix)
{
    const int32_t leg = 2 * EDGERNN_POINTS / radix;
    int32_t *from[] = {points, points + leg, points + radix / 2 * leg, points + (radix - 1) * leg};
    EDGERNN_ROLLED
    for (int32_t n = leg / 4; n > 0; n--) {
        const int32x4_t a = vshrq_n_s32(edgernn_next_row(from), 2);
        const int32x4_t b = vshrq_n_s32(edgernn_next_row(from + 1), 2);
        const int32x4_t c = radix == 4 ? vshrq_n_s32(edgernn_next_row(from + 2), 2) : a;
        const int32x4_t d = radix == 4 ? vshrq_n_s32(edgernn_next_row(from + 3), 2) : a;
        edgernn_append_joined(to, radix, a, b, c, d);
    }
}

EDGERNN_INLINE void edgernn_two_columns(int32_t **from, int32_t **to, int32_t radix, int32_t leg,
                                        const int32_t *twiddles)
{
    const int32x4_t b = edgernn_rotate_row(*from + leg, twiddles[0]);
    const int32x4_t d = radix == 4 ? edgernn_rotate_row(*from + 3 * leg, twiddles[2]) : b;
    const int32x4_t c = radix == 4 ? edgernn_rotate_row(*from + 2 * leg, twiddles[1]) : b;
    edgernn_append_joined(to, radix, vshrq_n_s32(edgernn_next_row(from), 2), b, c, d);
}

EDGERNN_INLINE void edgernn_even_pass(edgernn_complex *points, edgernn_complex *results,
                                      int32_t radix, int32_t span, int32_t columns,
                                      const int32_t *twiddles)
{
    const int32_t stride = 2 * span * columns;
    int32_t *from = (int32_t *)points, *first = (int32_t *)results;
    EDGERNN_OPAQUE(first);
    int32_t *to[] = {first, first + stride, first + radix / 2 * stride, first + (radix - 1) * stride};
    if (columns == 1) {
        edgernn_last_pass(points, to, twiddles);
    } else if (span == 1) {
        edgernn_first_pass(from, to, radix);
    } else {
        EDGERNN_ROLLED
        for (int32_t k = span; k > 0; k--, twiddles += radix - 1, from += 2 * (radix - 1) * columns) {
            const int32_t turns[] = {twiddles[0], twiddles[radix / 4], twiddles[radix - 2]};
            EDGERNN_ROLLED
            for (int32_t n = columns / 4; n > 0; n--) {
                edgernn_two_columns(&from, to, radix, 2 * columns, turns);
                edgernn_two_columns(&from, to, radix, 2 * columns, turns);
            }
        }
    }
}

/* A vector holds the real parts of four points, or their imaginary parts. */
EDGERNN_FUNCTION void edgernn_part(edgernn_spectrum *spectrum)
{
    static const int8_t upwards[] = {0, 8, 16, 24}, downwards[] = {0, -8, -16, -24};
    const int32_t *twiddles = edgernn_parting_twiddles;
    edgernn_complex *const middle = spectrum->bins + EDGERNN_POINTS / 2;
    uint32x4_t rising = edgernn_addresses(spectrum->bins, -32, upwards);
    uint32x4_t falling = edgernn_addresses(spectrum->bins + EDGERNN_POINTS, 32, downwards);
    EDGERNN_ROLLED
    for (int32_t n = EDGERNN_POINTS / 8; n > 0; n--, twiddles += 4) {
        int32x4_t a, b;
        EDGERNN_GATHER(a, rising, 32, "!");
        EDGERNN_GATHER(b, falling, -32, "!");
        const int32x4_t gap_re = vsubq_s32(a, b);
        EDGERNN_GATHER(a, rising, 4, "");
        EDGERNN_GATHER(b, falling, 4, "");
        const int32x4_t gap_im = vaddq_s32(a, b), turns = vldrwq_s32(twiddles);
        const int32x4_t odd_re = vaddq_s32(edgernn_by_cosines(gap_re, turns), edgernn_by_sines(gap_im, turns));
        const int32x4_t odd_im = vsubq_s32(edgernn_by_cosines(gap_im, turns), edgernn_by_sines(gap_re, turns));
        EDGERNN_GATHER(a, rising, 0, ""); /* again, since there are too few registers to keep them */
        EDGERNN_GATHER(b, falling, 0, "");
        const int32x4_t even_re = vshrq_n_s32(vaddq_s32(a, b), 2);
        EDGERNN_SCATTER(vsubq_s32(even_re, odd_re), falling, 0);
        EDGERNN_SCATTER(vaddq_s32(even_re, odd_re), rising, 0);
        EDGERNN_GATHER(a, rising, 4, "");
        EDGERNN_GATHER(b, falling, 4, "");
        const int32x4_t even_im = vshrq_n_s32(vsubq_s32(a, b), 2);
        EDGERNN_SCATTER(vsubq_s32(odd_im, even_im), falling, 4);
        EDGERNN_SCATTER(vaddq_s32(even_im, odd_im), rising, 4);
    }
    edgernn_part_two(middle, middle, *twiddles);
}

EDGERNN_INLINE void edgernn_taper_frame(const int16_t *samples, int32_t *to)
{
    const int16_t *taper = edgernn_taper;
    EDGERNN_ROLLED
    for (int32_t n = EDGERNN_FRAME / 4; n > 0; n--, samples += 4, taper += 4, to += 4) {
        vstrwq_s32(to, vmulq_s32(vldrhq_s32(samples), vldrhq_s32(taper)));
    }
    for (int32_t i = 0; i < EDGERNN_FRAME % 4; i++) {
        to[i] = samples[i] * taper[i];
    }
}

EDGERNN_INLINE int32_t edgernn_fill_bits(edgernn_spectrum *spectrum)
{
    static const int8_t conjugating[] = {1, -1, 1, -1};
    int32_t *const last = spectrum->parts + 2 * EDGERNN_POINTS;
    uint32_t largest = (uint32_t)(*last < 0 ? -*last : *last);
    EDGERNN_ROLLED
    for (const int32_t *row = spectrum->parts; row != last; row += 8) {
        largest = vmaxavq_s32(vmaxavq_s32(largest, vldrwq_s32(row)), vldrwq_s32(row + 4));
    }
    const int32_t shift = edgernn_clamp(EDGERNN_BIN_BITS - edgernn_bit_length(largest), 0, 31);
    const int32x4_t factors = vmulq_n_s32(vldrbq_s32(conjugating), (int32_t)1 << shift);
    EDGERNN_ROLLED
    for (int32_t *row = spectrum->parts; row != last; row += 8) {
        vstrwq_s32(row, vmulq_s32(vldrwq_s32(row), factors));
        vstrwq_s32(row + 4, vmulq_s32(vldrwq_s32(row + 4), factors));
    }
    *last *= (int32_t)1 << shift;
    return shift;
}

#endif
