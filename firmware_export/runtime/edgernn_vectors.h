/* edgernn runtime: activations, and the operations that need no matrix.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_VECTORS_H
#define EDGERNN_VECTORS_H

#include "edgernn_kernel.h"
#ifdef EDGERNN_UPDATABLE
#include "edgernn_varying.h"
#endif

typedef enum {
    EDGERNN_LINEAR,
    EDGERNN_RELU,
    EDGERNN_TANH,
    EDGERNN_SIGMOID,
    EDGERNN_HARD_SIGMOID
} edgernn_function;

typedef struct {
    edgernn_function function;
    int input_shift, output_shift; /* bits dropped before and after the function */
    int16_t slope;                 /* of hard_sigmoid */
    int slope_shift;
} edgernn_activation;

typedef enum {
    EDGERNN_ADD,
    EDGERNN_SUBTRACT,
    EDGERNN_MULTIPLY,
    EDGERNN_MAXIMUM,
    EDGERNN_MINIMUM
} edgernn_operation;

/* Only a shift to the left can leave int16. */
EDGERNN_INLINE edgernn_lanes edgernn_shift(edgernn_lanes x, int shift)
{
    x = edgernn_rescale(x, shift);
#ifdef EDGERNN_UPDATABLE /* to saturate costs less than to test a shift that varies */
    return EDGERNN_SURELY(shift >= 0) ? x : edgernn_saturate(x);
#else
    return shift < 0 ? edgernn_saturate(x) : x;
#endif
}

/* x may be the sum of two values, not yet saturated. */
EDGERNN_INLINE edgernn_lanes edgernn_activate(const edgernn_activation *a, edgernn_lanes x,
                                              int is_sum)
{
    const edgernn_lanes half = edgernn_all(16384), zero = edgernn_all(0);
    const int uses_table = a->function == EDGERNN_TANH || a->function == EDGERNN_SIGMOID;
    if (is_sum && !(uses_table && a->input_shift == 0)) { /* the table saturates sooner */
        x = edgernn_saturate(x);
    }
    x = uses_table ? edgernn_rescale(x, a->input_shift) : edgernn_shift(x, a->input_shift);
    switch (a->function) {
    case EDGERNN_LINEAR:
        break;
    case EDGERNN_RELU:
        x = edgernn_max(x, zero);
        break;
    case EDGERNN_TANH:
        x = edgernn_centred_sigmoid(x);
        break;
    case EDGERNN_SIGMOID:
        x = edgernn_add(edgernn_centred_sigmoid(x), half);
        break;
    case EDGERNN_HARD_SIGMOID:
        x = edgernn_multiply(x, edgernn_all(a->slope), a->slope_shift);
        x = edgernn_max(edgernn_saturate(edgernn_add(x, half)), zero);
        break;
    }
    return edgernn_shift(x, a->output_shift);
}

/* Whole vectors first, since a load of only some lanes costs two instructions more. */
EDGERNN_INLINE void edgernn_activate_all(const edgernn_activation *a, const int16_t *x, int16_t *y,
                                         int32_t count)
{
    const int32_t rest = count & (EDGERNN_LANES - 1);
    EDGERNN_ROLLED
    for (int32_t to_do = count - rest; to_do > 0; to_do -= EDGERNN_LANES) {
        edgernn_store(y, edgernn_activate(a, edgernn_load(x), 0));
        x += EDGERNN_LANES, y += EDGERNN_LANES;
    }
    if (rest) {
        edgernn_store(y, edgernn_activate(a, edgernn_load_some(x, rest), 0));
    }
}

EDGERNN_INLINE edgernn_lanes edgernn_combine(edgernn_operation operation, int shift,
                                             edgernn_lanes a, edgernn_lanes b)
{
    return operation == EDGERNN_MAXIMUM    ? edgernn_max(a, b)
           : operation == EDGERNN_MINIMUM  ? edgernn_min(a, b)
           : operation == EDGERNN_ADD      ? edgernn_saturate(edgernn_add(a, b))
           : operation == EDGERNN_SUBTRACT ? edgernn_saturate(edgernn_subtract(a, b))
                                           : edgernn_saturate(edgernn_multiply(a, b, shift));
}

#ifdef EDGERNN_DSP
/* The same for two elements in a word. With `one_b`, `both` holds b's element twice. */
EDGERNN_INLINE void edgernn_combine_pair(edgernn_operation operation, int shift, const int16_t *a,
                                         const int16_t *b, int one_b, int32_t both, int16_t *y)
{
    int32_t left, right = both, result;
    __builtin_memcpy(&left, a, 4);
    if (!one_b) {
        __builtin_memcpy(&right, b, 4);
    }
    if (operation == EDGERNN_MULTIPLY) {
        const int32_t low = edgernn_multiply((int16_t)left, (int16_t)right, shift);
        const int32_t high = edgernn_multiply(left >> 16, right >> 16, shift);
        y[0] = (int16_t)edgernn_saturate(low), y[1] = (int16_t)edgernn_saturate(high);
        return;
    }
#define EDGERNN_ON_PAIR(code) __asm__(code : "=&r"(result) : "r"(left), "r"(right) : "cc")
    if (operation == EDGERNN_ADD) {
        EDGERNN_ON_PAIR("qadd16 %0, %1, %2");
    } else if (operation == EDGERNN_SUBTRACT) {
        EDGERNN_ON_PAIR("qsub16 %0, %1, %2");
    } else if (operation == EDGERNN_MAXIMUM) {
        EDGERNN_ON_PAIR("ssub16 %0, %1, %2\n\tsel %0, %1, %2");
    } else {
        EDGERNN_ON_PAIR("ssub16 %0, %1, %2\n\tsel %0, %2, %1");
    }
#undef EDGERNN_ON_PAIR
    __builtin_memcpy(y, &result, 4);
}
#define EDGERNN_AT_ONCE 4
#else
#define EDGERNN_AT_ONCE EDGERNN_LANES
#endif

/* With `one_b`, b[0] applies to every element of a. */
EDGERNN_INLINE void edgernn_elementwise(edgernn_operation operation, int shift, const int16_t *a,
                                        const int16_t *b, int one_b, int16_t *y, int32_t count)
{
    const int32_t rest = count & (EDGERNN_AT_ONCE - 1);
    const int16_t only = one_b ? b[0] : 0;
    EDGERNN_ROLLED
    for (int32_t to_do = count - rest; to_do > 0; to_do -= EDGERNN_AT_ONCE) {
#ifdef EDGERNN_DSP
        const int32_t both = (int32_t)(0x10001u * (uint16_t)only);
        edgernn_combine_pair(operation, shift, a, b, one_b, both, y);
        edgernn_combine_pair(operation, shift, a + 2, one_b ? b : b + 2, one_b, both, y + 2);
#else
        const edgernn_lanes right = one_b ? edgernn_all(only) : edgernn_load(b);
        edgernn_store(y, edgernn_combine(operation, shift, edgernn_load(a), right));
#endif
        a += EDGERNN_AT_ONCE, b += one_b ? 0 : EDGERNN_AT_ONCE, y += EDGERNN_AT_ONCE;
    }
    for (int32_t i = 0; i < rest; i += EDGERNN_LANES) {
        const edgernn_lanes right = one_b ? edgernn_all(only) : edgernn_load_some(b + i, rest);
        const edgernn_lanes left = edgernn_load_some(a + i, rest);
        edgernn_store_some(y + i, edgernn_combine(operation, shift, left, right), rest);
    }
}

/* Works upward, so `to` may overlap the start of `from`. Small C libraries copy byte by byte, so
 * this neither calls memmove nor lets the compiler do so. `count` is at least 1. */
EDGERNN_FUNCTION void edgernn_copy(int16_t *to, const int16_t *from, int32_t count)
{
#ifdef EDGERNN_HELIUM
    __asm__ volatile("dlstp.16 lr, %2\n"
                     "1: vldrh.u16 q0, [%0], #16\n"
                     "vstrh.16 q0, [%1], #16\n"
                     "letp lr, 1b"
                     : "+&r"(from), "+&r"(to) : "r"(count) : "q0", "lr", "memory");
#else
    for (const int16_t *end = from + (count & ~7); from != end; to += 8, from += 8) {
#ifdef EDGERNN_DSP
        uint32_t a, b, c, d;
        __builtin_memcpy(&a, from, 4), __builtin_memcpy(&b, from + 2, 4);
        __builtin_memcpy(&c, from + 4, 4), __builtin_memcpy(&d, from + 6, 4);
        __builtin_memcpy(to, &a, 4), __builtin_memcpy(to + 2, &b, 4);
        __builtin_memcpy(to + 4, &c, 4), __builtin_memcpy(to + 6, &d, 4);
#else
        to[0] = from[0], to[1] = from[1], to[2] = from[2], to[3] = from[3];
        to[4] = from[4], to[5] = from[5], to[6] = from[6], to[7] = from[7];
#endif
    }
    for (int32_t i = 0; i < (count & 7); i++) {
        EDGERNN_OPAQUE(i);
        to[i] = from[i];
    }
#endif
}

/* As edgernn_copy, for a constant count of at most 8. */
EDGERNN_INLINE void edgernn_copy_few(int16_t *to, const int16_t *from, int32_t count)
{
#ifdef EDGERNN_HELIUM
    if (count > 2) {
        const int16x8_t values = count < 8 ? edgernn_load_some(from, count) : edgernn_load(from);
        count < 8 ? edgernn_store_some(to, values, count) : edgernn_store(to, values);
        return;
    }
#endif
#define EDGERNN_MOVE(i) (void)(count > i && (to[i] = from[i]))
    EDGERNN_MOVE(0), EDGERNN_MOVE(1), EDGERNN_MOVE(2), EDGERNN_MOVE(3);
    EDGERNN_MOVE(4), EDGERNN_MOVE(5), EDGERNN_MOVE(6), EDGERNN_MOVE(7);
#undef EDGERNN_MOVE
}

/* A ring is a history whose frames stay in place. The element after them says which is the oldest.
 * Even in a state that was never reset, that leads to no address outside the ring. */
EDGERNN_INLINE int32_t edgernn_oldest(const int16_t *ring, int32_t frames, int32_t width)
{
    const int32_t oldest = (uint16_t)ring[frames * width];
    return oldest < frames ? oldest : frames - 1;
}

/* `frame` counts from the oldest. */
EDGERNN_INLINE int16_t *edgernn_frame(int16_t *ring, int32_t frames, int32_t width, int32_t frame)
{
    const int32_t place = edgernn_oldest(ring, frames, width) + frame;
    return ring + width * (place < frames ? place : place - frames);
}

/* Makes the oldest frame the newest, once it has been written over. */
EDGERNN_INLINE void edgernn_turn(int16_t *ring, int32_t frames, int32_t width)
{
    const int32_t next = edgernn_oldest(ring, frames, width) + 1;
    ring[frames * width] = (int16_t)(next < frames ? next : 0);
}

/* In place of memset, so that an export needs no C library. */
EDGERNN_FUNCTION void edgernn_clear(void *memory, size_t size)
{
    for (unsigned char *byte = (unsigned char *)memory; size > 0; size--) {
        EDGERNN_OPAQUE(byte);
        *byte++ = 0;
    }
}

EDGERNN_FUNCTION void edgernn_widen(int16_t *to, const int8_t *from, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

/* A row of a table of `rows` rows, or the nearest that there is. */
EDGERNN_INLINE void edgernn_look_up(int16_t *to, const int16_t *table, int32_t rows, int32_t width,
                                    const int16_t *row)
{
    edgernn_copy(to, table + width * edgernn_clamp(*row, 0, rows - 1), width);
}

EDGERNN_INLINE void edgernn_look_up_int8(int16_t *to, const int8_t *table, int32_t rows,
                                         int32_t width, const int16_t *row)
{
    edgernn_widen(to, table + width * edgernn_clamp(*row, 0, rows - 1), width);
}

/* The same for each of `count` indices, in a table whose rows are one element. */
EDGERNN_INLINE void edgernn_look_up_each(int16_t *to, const int16_t *table, int32_t rows,
                                         const int16_t *indices, int32_t count)
{
    const edgernn_lanes last = edgernn_all((int16_t)edgernn_clamp(rows - 1, 0, 32767));
    for (int32_t i = 0; i < count; i += EDGERNN_LANES) {
        edgernn_lanes row = edgernn_max(edgernn_load_some(indices + i, count - i), edgernn_all(0));
        edgernn_store(to + i, edgernn_gather(table, edgernn_min(row, last)));
    }
}

EDGERNN_FUNCTION void edgernn_narrow(int8_t *to, const int16_t *from, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        to[i] = (int8_t)edgernn_clamp(from[i], -128, 127);
    }
}

#endif
