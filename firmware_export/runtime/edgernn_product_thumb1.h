/* edgernn runtime: the matrix product for Cortex-M0, M0+ and M23.
 * SPDX-License-Identifier: Apache-2.0
 *
 * A word holds one column of four rows, each as weight + 128. Multiplying x by the word shifted
 * right by 0, 8, 16 and 24 bits gives four sums, each of which is its own row plus 256 times the
 * next sum, modulo 2^32. So no weight needs a load or a mask of its own: 11 instructions make 4
 * products. Inputs are stored plus 32768, because only LDRH takes a constant offset.
 *
 * A block is 8 rows: 8 starting sums, 2 words for each column, a mantissa, its shift less 8. */
#ifndef EDGERNN_PRODUCT_THUMB1_H
#define EDGERNN_PRODUCT_THUMB1_H

#include "edgernn_lanes_scalar.h"

typedef uint32_t edgernn_weight;

#define EDGERNN_BLOCK_ROWS 8
#define EDGERNN_BLOCK_SIZE(columns) (10 + 2 * (columns))
#define EDGERNN_OPERAND_SIZE(columns) (columns)
#define EDGERNN_KERNEL(columns) edgernn_product
#define EDGERNN_DEFINE_KERNEL(columns)

EDGERNN_FUNCTION void edgernn_append(edgernn_operand *x, int32_t at, const int16_t *values,
                                     int32_t count)
{
    uint16_t *to = (uint16_t *)x->elements + at;
    uint32_t sum = x->sum, offset = 32768;
    EDGERNN_OPAQUE(offset);
    while (--count >= 0) {
        uint32_t element = 2 * (uint32_t)values[count] + offset;
        if (EDGERNN_RARELY(element >> 16)) {
            element = element >> 31 ? 0 : 65534;
        }
        EDGERNN_OPAQUE(element);
        to[count] = (uint16_t)element;
        sum += element;
    }
    x->sum = sum;
}

/* r0 weights, r1 operand, r2 input, r3 scratch, r4-r5 weights; sums r6 r8 r9 r10, r7 r11 r12 lr. */
#define EDGERNN_FOUR_ROWS(word, first, second, third, fourth)                     \
    "lsrs r3, " word ", #8\n   muls r3, r2, r3\n   add " second ", r3\n"          \
    "lsrs r3, " word ", #16\n  muls r3, r2, r3\n   add " third ", r3\n"           \
    "lsrs r3, " word ", #24\n  muls r3, r2, r3\n   add " fourth ", r3\n"          \
    "muls " word ", r2, " word "\n                 add " first ", " word "\n"

/* Multiplies a row's sum by the mantissa r4, in two parts for want of a 64-bit product, and rounds
 * by r5 + 8 bits. Adding r0, which is 32768, shows whether that fits int16. Stores at r1. */
#define EDGERNN_FINISH_ROW(sum, offset)                                           \
    "add  " sum ", r8\n"                                                          \
    "uxtb r3, " sum "\n   muls r3, r4, r3\n   lsrs r3, r3, #8\n"                  \
    "asrs " sum ", #8\n   muls " sum ", r4\n  adds " sum ", r3\n"                 \
    "asrs " sum ", r5\n   adcs " sum ", r0\n"                                     \
    "lsrs r3, " sum ", #16\n  beq 9f\n"                                           \
    "asrs " sum ", #31\n  mvns " sum ", " sum "\n"                                \
    "9: eors " sum ", r0\n"                                                       \
    "strh " sum ", [r1, #" offset "]\n"

/* A row is its sum less 256 times the next sum. Two low registers take turns to hold them. */
#define EDGERNN_UNMIX(sum, next) "lsls r3, " next ", #8\n  subs " sum ", r3\n"

#define EDGERNN_FINISH_FOUR_ROWS(first, third, fourth, offset) /* the second is in r2 */  \
    EDGERNN_UNMIX(first, "r2") EDGERNN_FINISH_ROW(first, offset)                          \
    "mov " first ", " third "\n"                                                          \
    EDGERNN_UNMIX("r2", first) EDGERNN_FINISH_ROW("r2", offset " + 2")                    \
    "mov r2, " fourth "\n"                                                                \
    EDGERNN_UNMIX(first, "r2") EDGERNN_FINISH_ROW(first, offset " + 4")                   \
    EDGERNN_FINISH_ROW("r2", offset " + 6")

/* The loop takes 16 columns, of 48 bytes of code each. Its first pass starts part of the way in. */
EDGERNN_ASSEMBLY void edgernn_product(
    EDGERNN_UNUSED const edgernn_weight *w, EDGERNN_UNUSED const edgernn_operand *x,
    EDGERNN_UNUSED int16_t *sums, EDGERNN_UNUSED int32_t blocks)
{
    __asm__(
        ".syntax unified\n"
        "push {r4-r7, lr}\n"
        "mov r4, r8\n  mov r5, r9\n  mov r6, r10\n  mov r7, r11\n"
        "push {r4-r7}\n"
        "lsls r3, r3, #4\n  adds r3, r3, r2\n"
        "ldr r4, [r1, #8]\n  lsls r4, r4, #7\n  negs r4, r4\n"
        "ldr r5, [r1, #4]\n  ldr r1, [r1]\n"
        "lsls r7, r5, #1\n  adds r7, r7, r1\n"
        "negs r5, r5\n  lsls r5, r5, #28\n  lsrs r5, r5, #27\n" /* twice the columns to skip */
        "subs r1, r1, r5\n"
        "movs r6, #24\n  muls r6, r5, r6\n"
        /* At sp: 0 the operand's start, 4 where sums go, 8 where they end, 12 -128 * the operand's
         * sum, 16 room for the weight pointer, 20 bytes of code to skip, 24 the operand's end. */
        "push {r1-r7}\n"

        "1:\n"
        "ldm r0!, {r2, r3}\n  mov r12, r2\n  mov lr, r3\n"
        "ldm r0!, {r2-r7}\n  mov r8, r2\n  mov r9, r3\n  mov r10, r4\n  mov r11, r5\n"
        "ldr r1, [sp]\n"
        "ldr r3, [sp, #20]\n"
        "add pc, r3\n"
        "nop\n" /* pc reads 4 bytes ahead */
        "2:\n"
        ".irp column, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "ldrh r2, [r1, #2 * \\column]\n"
        "ldm r0!, {r4, r5}\n"
        EDGERNN_FOUR_ROWS("r4", "r6", "r8", "r9", "r10")
        EDGERNN_FOUR_ROWS("r5", "r7", "r11", "r12", "lr")
        ".endr\n"
        "adds r1, #32\n"
        "ldr r3, [sp, #24]\n  cmp r1, r3\n  beq 3f\n  b 2b\n"

        "3:\n"
        "ldm r0!, {r4, r5}\n"
        "str r0, [sp, #16]\n  ldr r1, [sp, #4]\n"
        "movs r0, #1\n  lsls r0, r0, #15\n"
        "mov r2, r8\n  ldr r3, [sp, #12]\n  mov r8, r3\n" /* r8 takes off the weights' offset */
        EDGERNN_FINISH_FOUR_ROWS("r6", "r9", "r10", "0")
        "mov r2, r11\n"
        EDGERNN_FINISH_FOUR_ROWS("r7", "r12", "lr", "8")
        "ldr r0, [sp, #16]\n"
        "adds r1, #16\n  str r1, [sp, #4]\n"
        "ldr r3, [sp, #8]\n  cmp r1, r3\n  beq 4f\n  b 1b\n"

        "4:\n"
        "add sp, #28\n"
        "pop {r4-r7}\n"
        "mov r8, r4\n  mov r9, r5\n  mov r10, r6\n  mov r11, r7\n"
        "pop {r4-r7, pc}\n");
}

#endif
