/* edgernn runtime: the matrix product for the Cortex-M3, and an M33 without the DSP extension.
 * SPDX-License-Identifier: Apache-2.0
 *
 * A word holds one column of four rows, each as weight + 128. Multiplying x by the word shifted
 * right by 0, 8, 16 and 24 bits gives four sums, each of which is its own row plus 256 times the
 * next sum, modulo 2^32. With MLA, 16 instructions make 8 products.
 *
 * A block is 8 rows: 8 starting sums, 2 words for each column, a Q32 multiplier. */
#ifndef EDGERNN_PRODUCT_THUMB2_H
#define EDGERNN_PRODUCT_THUMB2_H

#include "edgernn_lanes_scalar.h"

typedef uint32_t edgernn_weight;

#define EDGERNN_BLOCK_ROWS 8
#define EDGERNN_BLOCK_SIZE(columns) (9 + 2 * (columns))
#define EDGERNN_OPERAND_SIZE(columns) (columns)
#define EDGERNN_KERNEL(columns) edgernn_product
#define EDGERNN_DEFINE_KERNEL(columns)

EDGERNN_FUNCTION void edgernn_append(edgernn_operand *x, int32_t at, const int16_t *values,
                                     int32_t count)
{
    int16_t *to = x->elements + at;
    uint32_t sum = x->sum;
    for (const int16_t *end = values + count; values != end; values++) {
        int32_t element = *values;
        __asm__("ssat %0, #15, %0" : "+r"(element));
        *to++ = (int16_t)(2 * element);
        sum += 2 * (uint32_t)element;
    }
    x->sum = sum;
}

/* r0 weights, r1 operand, r2 input, r3-r4 weights, r5-r12 sums, lr the operand's end. */
#define EDGERNN_FOUR_ROWS(word, first, second, third, fourth)         \
    "mla " first ", " word ", r2, " first "\n    lsrs " word ", #8\n" \
    "mla " second ", " word ", r2, " second "\n  lsrs " word ", #8\n" \
    "mla " third ", " word ", r2, " third "\n    lsrs " word ", #8\n" \
    "mla " fourth ", " word ", r2, " fourth "\n"

/* A row is its sum less 256 times the next sum. */
#define EDGERNN_UNMIX(first, second, third, fourth)   \
    "sub " first ", " first ", " second ", lsl #8\n"  \
    "sub " second ", " second ", " third ", lsl #8\n" \
    "sub " third ", " third ", " fourth ", lsl #8\n"

/* The loop takes 16 columns, of 50 bytes of code each. Its first pass starts part of the way in. */
EDGERNN_ASSEMBLY void edgernn_product(
    EDGERNN_UNUSED const edgernn_weight *w, EDGERNN_UNUSED const edgernn_operand *x,
    EDGERNN_UNUSED int16_t *sums, EDGERNN_UNUSED int32_t blocks)
{
    __asm__(
        ".syntax unified\n"
        "push {r4-r11, lr}\n"
        "add r3, r2, r3, lsl #4\n"
        "ldr r4, [r1, #8]\n  lsls r4, r4, #7\n"
        "ldr r5, [r1, #4]\n  ldr r1, [r1]\n"
        "add lr, r1, r5, lsl #1\n"
        "negs r5, r5\n  and r5, r5, #15\n  movs r6, #50\n  muls r5, r6, r5\n"
        /* At sp: 0 the operand, 4 where sums go, 8 where they end, 12 128 * the operand's sum,
         * 16 bytes of code to skip. */
        "push {r1-r5}\n"

        "1:\n"
        "ldm r0!, {r5-r12}\n"
        "ldr r1, [sp]\n"
        "ldr r3, [sp, #16]\n"
        "add pc, r3\n"
        "nop\n" /* pc reads 4 bytes ahead */
        "2:\n"
        ".rept 16\n"
        "ldrsh r2, [r1], #2\n"
        "ldm r0!, {r3, r4}\n"
        EDGERNN_FOUR_ROWS("r3", "r5", "r6", "r7", "r8")
        EDGERNN_FOUR_ROWS("r4", "r9", "r10", "r11", "r12")
        ".endr\n"
        "cmp r1, lr\n  bne 2b\n"

        "ldr r4, [r0], #4\n"
        "ldr r1, [sp, #4]\n  ldr r3, [sp, #12]\n"
        EDGERNN_UNMIX("r5", "r6", "r7", "r8")
        EDGERNN_UNMIX("r9", "r10", "r11", "r12")
        ".irp sum, r5, r6, r7, r8, r9, r10, r11, r12\n"
        "sub \\sum, \\sum, r3\n" /* the weights' offset */
        "smull r2, \\sum, \\sum, r4\n"
        "add \\sum, \\sum, r2, lsr #31\n"
        "ssat \\sum, #16, \\sum\n"
        "strh \\sum, [r1], #2\n"
        ".endr\n"
        "str r1, [sp, #4]\n"
        "ldr r3, [sp, #8]\n  cmp r1, r3\n  bne 1b\n"
        "add sp, #20\n"
        "pop {r4-r11, pc}\n");
}

#endif
