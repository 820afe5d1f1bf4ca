/* edgernn runtime: the matrix product for RV32IM, as in the ESP32-C3 and the RP2350's Hazard3.
 * SPDX-License-Identifier: Apache-2.0
 *
 * A product is a load, a multiply and an add. Shifting weights out of a word costs as much as
 * loading them, so they are plain bytes.
 *
 * Each sum starts `lift` too high. Times the multiplier, `lift` is a whole number and a half, and
 * that half does the rounding. A lifted sum from 0 to 2 * lift gives a result that fits int16, so
 * one unsigned comparison tells that no clamp is needed.
 *
 * A block is 8 rows: 8 starting sums, 2 words for each column, `lift`, a Q32 multiplier. */
#ifndef EDGERNN_PRODUCT_RV32_H
#define EDGERNN_PRODUCT_RV32_H

#include "edgernn_lanes_scalar.h"

typedef uint32_t edgernn_weight;

#define EDGERNN_BLOCK_ROWS 8
#define EDGERNN_BLOCK_SIZE(columns) (10 + 2 * (columns))
#define EDGERNN_OPERAND_SIZE(columns) (columns)
#define EDGERNN_KERNEL(columns) edgernn_product
#define EDGERNN_DEFINE_KERNEL(columns)

EDGERNN_INLINE int16_t edgernn_doubled(int32_t value)
{
    if (EDGERNN_RARELY((uint32_t)(value + 16384) >= 32768)) {
        value = (value >> 31) ^ 16383;
    }
    return (int16_t)(2 * value);
}

EDGERNN_FUNCTION void edgernn_append(edgernn_operand *x, int32_t at, const int16_t *values,
                                     int32_t count)
{
    int16_t *to = x->elements + at;
    for (const int16_t *end = values + (count & ~3); values != end; values += 4, to += 4) {
        to[0] = edgernn_doubled(values[0]), to[1] = edgernn_doubled(values[1]);
        to[2] = edgernn_doubled(values[2]), to[3] = edgernn_doubled(values[3]);
    }
    for (const int16_t *end = values + (count & 3); values != end; values++, to++) {
        *to = edgernn_doubled(*values);
    }
}

/* a0 weights, a1 operand, t2 input, t0-t1 products, a4-a7 and t3-t6 sums. Rows go in pairs, so that
 * no instruction needs the result of the one before. */
#define EDGERNN_TWO_ROWS(row, first, second)                                      \
    "lb t0, 8 * \\column + " row "(a0)\n  lb t1, 8 * \\column + " row " + 1(a0)\n" \
    "mul t0, t0, t2\n                     mul t1, t1, t2\n"                       \
    "add " first ", " first ", t0\n       add " second ", " second ", t1\n"

/* t1 the multiplier, t2 twice the lift, a1 the lift's whole part once it is scaled. */
#define EDGERNN_FINISH_ROW(row, sum)                                              \
    "bgeu " sum ", t2, 8" row "f\n"                                               \
    "mulhu t0, " sum ", t1\n  sub t0, t0, a1\n"                                   \
    "9" row ": sh t0, 2 * " row "(a2)\n"

#define EDGERNN_FINISH_LARGE_ROW(row, sum) "8" row ": mv t0, " sum "\n  jal s5, 7f\n  j 9" row "b\n"

#define EDGERNN_EACH_ROW(code)                                                    \
    code("0", "a4") code("1", "a5") code("2", "a6") code("3", "a7")               \
    code("4", "t3") code("5", "t4") code("6", "t5") code("7", "t6")

#define EDGERNN_START_ROW(row, sum) "lw " sum ", 4 * " row " + 8(a0)\n"

/* The loop takes 16 columns, and its first pass starts part of the way in. No load in it has a
 * compressed form, so each column has the same length of code. Some builds reserve s2. */
EDGERNN_ASSEMBLY void edgernn_product(
    EDGERNN_UNUSED const edgernn_weight *w, EDGERNN_UNUSED const edgernn_operand *x,
    EDGERNN_UNUSED int16_t *sums, EDGERNN_UNUSED int32_t blocks)
{
    __asm__(
        "addi sp, sp, -32\n"
        "sw s0, 0(sp)\n  sw s1, 4(sp)\n  sw s3, 8(sp)\n  sw s4, 12(sp)\n  sw s5, 16(sp)\n"
        "slli a3, a3, 4\n  add a3, a3, a2\n" /* where the sums end */
        "lw a4, 4(a1)\n  lw s1, 0(a1)\n"
        "slli s0, a4, 1\n  add s0, s0, s1\n" /* where the operand ends */
        "neg a4, a4\n  andi a4, a4, 15\n"    /* the columns to skip */
        "slli a5, a4, 1\n  sub s1, s1, a5\n" /* where the first pass takes the operand to start */
        "slli a5, a4, 3\n  li s4, 40\n  sub s4, s4, a5\n" /* and the weights, from a0 */
        "lla s3, 2f\n  lla a5, 3f\n  sub a5, a5, s3\n  srli a5, a5, 4\n"
        "mul a5, a5, a4\n  add s3, s3, a5\n" /* where its code starts */
        "addi a0, a0, -8\n"                  /* as after a block, at its last two words */

        "1:\n"
        EDGERNN_EACH_ROW(EDGERNN_START_ROW)
        "add a0, a0, s4\n"
        "mv a1, s1\n"
        "jr s3\n"
        "2:\n"
        ".irp column, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "lh t2, 2 * \\column(a1)\n"
        EDGERNN_TWO_ROWS("0", "a4", "a5") EDGERNN_TWO_ROWS("2", "a6", "a7")
        EDGERNN_TWO_ROWS("4", "t3", "t4") EDGERNN_TWO_ROWS("6", "t5", "t6")
        ".endr\n"
        "3:\n"
        "addi a1, a1, 32\n"
        "addi a0, a0, 128\n"
        "bne a1, s0, 2b\n"

        "lw t2, 0(a0)\n  lw t1, 4(a0)\n"
        "mulhu a1, t2, t1\n  slli t2, t2, 1\n"
        EDGERNN_EACH_ROW(EDGERNN_FINISH_ROW)
        "addi a2, a2, 16\n"
        "bne a2, a3, 1b\n"
        "lw s0, 0(sp)\n  lw s1, 4(sp)\n  lw s3, 8(sp)\n  lw s4, 12(sp)\n  lw s5, 16(sp)\n"
        "addi sp, sp, 32\n"
        "ret\n"

        EDGERNN_EACH_ROW(EDGERNN_FINISH_LARGE_ROW)
        /* Takes the lift off t0, then scales, rounds and clamps it. a4's row is finished by now. */
        "7:\n"
        "srli a4, t2, 1\n  sub t0, t0, a4\n"
        "mul a4, t0, t1\n  mulh t0, t0, t1\n  srli a4, a4, 31\n  add t0, t0, a4\n"
        "li a4, 32767\n  blt a4, t0, 6f\n"
        "not a4, a4\n    blt t0, a4, 6f\n"
        "jr s5\n"
        "6: mv t0, a4\n"
        "jr s5\n");
}

#endif
