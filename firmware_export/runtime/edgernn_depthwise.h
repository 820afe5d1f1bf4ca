/* edgernn runtime: depthwise layers, for any core. SPDX-License-Identifier: Apache-2.0
 *
 * A kernel gets the address of each tap, so taps may lie anywhere: in a ring, in the newest frame,
 * or in a table of padding. */
#ifndef EDGERNN_DEPTHWISE_H
#define EDGERNN_DEPTHWISE_H

#include "edgernn_vectors.h"

typedef struct edgernn_depthwise_layer edgernn_depthwise_layer;
struct edgernn_depthwise_layer { /* the kernels' assembly reads the first four members */
    const edgernn_weight *weights;
    int32_t bands, stride; /* each tap moves on by `stride` elements for the next band */
    int32_t channels, taps;
    int has_relu;
    void (*kernel)(const edgernn_depthwise_layer *, const int16_t *const *taps, int16_t *y);
};

#define EDGERNN_TAPS(name, count) const int16_t *name[count]

EDGERNN_INLINE void edgernn_set_tap(const int16_t **taps, int32_t tap, const int16_t *address)
{
    taps[tap] = address;
}

/* For `count` taps from `tap` on, which lie `apart` frames apart in a ring, from `frame` on. */
EDGERNN_INLINE void edgernn_set_ring_taps(const int16_t **taps, int32_t tap, int32_t count,
                                          const int16_t *ring, int32_t frames, int32_t width,
                                          int32_t frame, int32_t apart, int32_t start)
{
    int32_t place = edgernn_oldest(ring, frames, width) + frame;
    EDGERNN_OPAQUE(place);
#ifdef EDGERNN_HELIUM
    const uint32x4_t lanes = {0, (uint32_t)apart, 2 * (uint32_t)apart, 3 * (uint32_t)apart};
    const uint32x4_t first = vdupq_n_u32((uint32_t)(uintptr_t)(ring + start));
    uint32x4_t places = vaddq_n_u32(lanes, (uint32_t)place);
    for (; count >= 4; count -= 4, tap += 4, place += 4 * apart) {
        const uint32x4_t within = vminq_u32(places, vsubq_n_u32(places, (uint32_t)frames));
        vstrwq_u32((uint32_t *)(taps + tap), vmlaq_n_u32(first, within, 2 * (uint32_t)width));
        places = vaddq_n_u32(places, 4 * (uint32_t)apart);
    }
#endif
    for (; count > 0; count--, tap++, place += apart) {
        taps[tap] = ring + start + width * (place < frames ? place : place - frames);
    }
}

/* A block is one channel: its bias, its weights in whole words, its mantissa, its shift less 8. */
EDGERNN_FUNCTION void edgernn_depthwise_in_c(const edgernn_depthwise_layer *layer,
                                             const int16_t *const *taps, int16_t *y)
{
    for (int32_t band = 0; band < layer->bands; band++) {
        const int8_t *block = (const int8_t *)layer->weights;
        for (int32_t channel = 0; channel < layer->channels; channel++) {
            const int32_t place = band * layer->stride + channel;
            int32_t sum = edgernn_word(block);
            for (int32_t tap = 0; tap < layer->taps; tap++) {
                sum = edgernn_wrapping_add(sum, (int32_t)block[4 + tap] * taps[tap][place]);
            }
            block += 12 + ((layer->taps + 3) & ~3);
            sum = edgernn_scaled(sum, (uint8_t)block[-8], block[-4] + 8);
            *y++ = (int16_t)(layer->has_relu && sum < 0 ? 0 : sum);
        }
    }
}

#ifdef EDGERNN_TUNED_DEPTHWISE

/* A tuned kernel is built for each number of taps. Its header defines EDGERNN_DEPTHWISE_BODY, and
 * the fewest channels that it takes. */
#define EDGERNN_DEPTHWISE_KERNEL(count, relu, wide) edgernn_depthwise_##count##_##relu##_##wide
#define EDGERNN_DEFINE_DEPTHWISE(count, relu, wide)                                              \
    EDGERNN_ASSEMBLY void EDGERNN_DEPTHWISE_KERNEL(count, relu, wide)(                           \
        EDGERNN_UNUSED const edgernn_depthwise_layer *layer,                                     \
        EDGERNN_UNUSED const int16_t *const *taps, EDGERNN_UNUSED int16_t *y)                    \
    {                                                                                            \
        __asm__(EDGERNN_SYNTAX                                                                   \
                ".set .Ltaps, " #count "\n.set .Lrelu, " #relu "\n.set .Lwide, " #wide "\n"      \
                EDGERNN_DEPTHWISE_BODY);                                                         \
    }

#ifdef EDGERNN_CORTEX_M /* r1 goes through the taps' addresses, and r12 marks the loop's end */
#define EDGERNN_SYNTAX ".syntax unified\n"
#define EDGERNN_NEXT_PASS "cmp r1, r12\n  bne 5b\n"
#endif

/* From 24 taps on, a loop takes eight in each of .Lpasses, up to the place that `mark_end` sets. */
#define EDGERNN_ALL_TAPS(mark_end, four_taps, before_last_few, one_tap)                          \
    ".set .Lpasses, 0\n"                                                                         \
    ".if .Ltaps >= 24\n"                                                                         \
    ".set .Lpasses, .Ltaps / 8\n" mark_end                                                       \
    "5:\n"                                                                                       \
    ".rept 2\n" four_taps ".endr\n"                                                              \
    EDGERNN_NEXT_PASS                                                                            \
    ".endif\n"                                                                                   \
    ".rept .Ltaps / 4 - 2 * .Lpasses\n" four_taps ".endr\n"                                      \
    ".if .Ltaps & 3\n" before_last_few ".rept .Ltaps & 3\n" one_tap ".endr\n"                    \
    ".endif\n"

#include EDGERNN_TUNED_DEPTHWISE

#else
#define EDGERNN_DEPTHWISE_KERNEL(count, relu, wide) edgernn_depthwise_in_c
#define EDGERNN_DEFINE_DEPTHWISE(count, relu, wide)
#define EDGERNN_FEWEST_CHANNELS 1
#endif

EDGERNN_INLINE void edgernn_depthwise(const edgernn_depthwise_layer *layer,
                                      const int16_t *const *taps, int16_t *y)
{
    if (layer->channels < EDGERNN_FEWEST_CHANNELS) {
        edgernn_depthwise_in_c(layer, taps, y);
    } else {
        layer->kernel(layer, taps, y);
    }
}

#endif
