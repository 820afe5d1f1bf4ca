/* edgernn runtime: the matrix product for Cortex-M4, M7 and M33.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Each halfword of weights holds two rows: B in its high byte and A + 128 in its low byte. SMLAD on
 * the raw word sums a mix of both rows, and SMLAD on its high bytes sums B. At the end,
 * A = mix - 256 * B - 128 * sum(x), exactly, modulo 2^32. That is 3 instructions for 4 products.
 *
 * A block is 4 rows: their 4 starting sums, 2 words for each pair of columns, a Q32 multiplier. */
#ifndef EDGERNN_PRODUCT_DSP_H
#define EDGERNN_PRODUCT_DSP_H

#include "edgernn_lanes_scalar.h"

typedef uint32_t edgernn_weight;

#define EDGERNN_BLOCK_ROWS 4
#define EDGERNN_BLOCK_SIZE(columns) (5 + EDGERNN_ROUND_UP(columns, 2))
#define EDGERNN_OPERAND_SIZE(columns) ((columns) + 1)
#define EDGERNN_KERNEL(columns) edgernn_product_##columns

/* Moves two values, at any even address, and returns the sum with both added. */
EDGERNN_INLINE int32_t edgernn_append_pair(int16_t *to, const int16_t *from, int32_t sum)
{
    int32_t pair;
    __builtin_memcpy(&pair, from, 4);
    __asm__("ssat16 %0, #15, %0\n\tqadd16 %0, %0, %0" : "+r"(pair));
    __builtin_memcpy(to, &pair, 4);
    return edgernn_smlad(pair, 0x10001, sum);
}

EDGERNN_FUNCTION void edgernn_append(edgernn_operand *x, int32_t at, const int16_t *values,
                                     int32_t count)
{
    int16_t *to = x->elements + at;
    int32_t sum = (int32_t)x->sum;
    for (const int16_t *end = values + (count & ~7); values != end; values += 8, to += 8) {
        sum = edgernn_append_pair(to, values, sum);
        sum = edgernn_append_pair(to + 2, values + 2, sum);
        sum = edgernn_append_pair(to + 4, values + 4, sum);
        sum = edgernn_append_pair(to + 6, values + 6, sum);
    }
    for (const int16_t *end = values + (count & 6); values != end; values += 2, to += 2) {
        sum = edgernn_append_pair(to, values, sum);
    }
    *to = 0; /* pads an odd number of columns, unless more is appended */
    if (count & 1) {
        const int16_t last[2] = {*values, 0};
        sum = edgernn_append_pair(to, last, sum);
    }
    x->sum = (uint32_t)sum;
}

/* r0 weights, r1 operand, r2-r5 sums (mix, B, mix, B), r6-r9 inputs, r10-r12 and lr weights. */
#define EDGERNN_TWO_COLUMNS(x, first, second)        \
    "smlad  r2, " first ", " x ", r2\n"              \
    "sxtb16 " first ", " first ", ror #8\n"          \
    "smlad  r4, " second ", " x ", r4\n"             \
    "sxtb16 " second ", " second ", ror #8\n"        \
    "smlad  r3, " first ", " x ", r3\n"              \
    "smlad  r5, " second ", " x ", r5\n"

#define EDGERNN_FOUR_COLUMNS(x, next_x)              \
    "ldm    r0!, {r10, r11, r12, lr}\n"              \
    EDGERNN_TWO_COLUMNS(x, "r10", "r11")             \
    EDGERNN_TWO_COLUMNS(next_x, "r12", "lr")

#define EDGERNN_EIGHT_COLUMNS                        \
    "ldm    r1!, {r6, r7, r8, r9}\n"                 \
    EDGERNN_FOUR_COLUMNS("r6", "r7")                 \
    EDGERNN_FOUR_COLUMNS("r8", "r9")

/* A kernel for each number of columns. Its loop is at most 6 times 8 columns, which fits the
 * instruction caches of these chips, and its first pass starts part of the way in. */
#define EDGERNN_DEFINE_KERNEL(columns)                                                           \
    EDGERNN_ASSEMBLY void edgernn_product_##columns(                                             \
        EDGERNN_UNUSED const edgernn_weight *w, EDGERNN_UNUSED const edgernn_operand *x,         \
        EDGERNN_UNUSED int16_t *sums, EDGERNN_UNUSED int32_t blocks)                             \
    {                                                                                            \
        __asm__(".set .Lpairs, (" #columns " + 1) / 2\n" EDGERNN_KERNEL_BODY);                   \
    }

#define EDGERNN_KERNEL_BODY                                                                      \
    ".set .Leights, .Lpairs / 4\n"                                                               \
    ".set .Lpasses, (.Leights + 5) / 6\n"                                                        \
    "push   {r4-r11, lr}\n"                                                                      \
    "add    r9, r2, r3, lsl #3\n"                                                                \
    "mov    r8, r2\n"                                                                            \
    "ldr    r7, [r1, #8]\n"                                                                      \
    "lsls   r7, r7, #7\n"                                                                        \
    "ldr    r1, [r1]\n"                                                                          \
    "movw   r10, #(.Leights & 0xfff) * 16\n"                                                     \
    ".if .Leights > 0xfff\n"                                                                     \
    "movt   r10, #.Leights >> 12\n"                                                              \
    ".endif\n"                                                                                   \
    "add    r10, r10, r1\n"                                                                      \
    /* the operand, 128 * its sum, where sums go, where they end, where the loop ends */         \
    "push   {r1, r7, r8, r9, r10}\n"                                                             \
    "1:\n"                                                                                       \
    "ldm    r0!, {r2, r3, r4, r5}\n"                                                             \
    ".if .Lpasses > 1\n"                                                                         \
    ".set .Lunroll, (.Leights + .Lpasses - 1) / .Lpasses\n"                                      \
    ".set .Lskipped, .Lunroll * .Lpasses - .Leights\n"                                           \
    ".if .Lskipped\n"                                                                            \
    "b      3f\n"                                                                                \
    ".endif\n"                                                                                   \
    "2:\n"                                                                                       \
    ".rept .Lskipped\n" EDGERNN_EIGHT_COLUMNS ".endr\n"                                          \
    "3:\n"                                                                                       \
    ".rept .Lunroll - .Lskipped\n" EDGERNN_EIGHT_COLUMNS ".endr\n"                               \
    "ldr    r6, [sp, #16]\n"                                                                     \
    "cmp    r1, r6\n"                                                                            \
    "bne    2b\n"                                                                                \
    ".else\n"                                                                                    \
    ".rept .Leights\n" EDGERNN_EIGHT_COLUMNS ".endr\n"                                           \
    ".endif\n"                                                                                   \
    ".if .Lpairs & 2\n"                                                                          \
    "ldm    r1!, {r6, r7}\n" EDGERNN_FOUR_COLUMNS("r6", "r7")                                    \
    ".endif\n"                                                                                   \
    ".if .Lpairs & 1\n"                                                                          \
    "ldr    r6, [r1]\n"                                                                          \
    "ldm    r0!, {r10, r11, r12}\n" /* and the multiplier, which follows */                      \
    EDGERNN_TWO_COLUMNS("r6", "r10", "r11")                                                      \
    ".else\n"                                                                                    \
    "ldr    r12, [r0], #4\n"                                                                     \
    ".endif\n"                                                                                   \
    "ldm    sp, {r1, r7, r8, r9}\n"                                                              \
    "sub    r2, r2, r3, lsl #8\n"                                                                \
    "sub    r4, r4, r5, lsl #8\n"                                                                \
    "subs   r2, r2, r7\n"                                                                        \
    "subs   r4, r4, r7\n"                                                                        \
    ".irp sum, r2, r3, r4, r5\n"                                                                 \
    "smmulr \\sum, \\sum, r12\n"                                                                 \
    "ssat   \\sum, #16, \\sum\n"                                                                 \
    ".endr\n"                                                                                    \
    "pkhbt  r2, r2, r3, lsl #16\n"                                                               \
    "pkhbt  r4, r4, r5, lsl #16\n"                                                               \
    "stm    r8!, {r2, r4}\n"                                                                     \
    "str    r8, [sp, #8]\n"                                                                      \
    "cmp    r8, r9\n"                                                                            \
    "bne    1b\n"                                                                                \
    "add    sp, #20\n"                                                                           \
    "pop    {r4-r11, pc}\n"

#endif
