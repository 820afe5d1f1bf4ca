/* edgernn runtime: the depthwise kernel for RV32IM. SPDX-License-Identifier: Apache-2.0
 *
 * A block is 4 channels: 4 biases, 4 weights for each tap, 4 multipliers in Q33, and the bytes from
 * its input to the next block's, or 0 in the last block. */
#ifndef EDGERNN_DEPTHWISE_RV32_H
#define EDGERNN_DEPTHWISE_RV32_H

#define EDGERNN_FEWEST_CHANNELS 4

/* a0 weights, a1 taps, a2 the result, a3 the offset into a tap, a4-a7 sums, t5 the loop's end, t6
 * the bands left. A tap has 4 bytes at a1 and 4 at a0, and .Lat counts those since they moved. */
#define EDGERNN_SYNTAX ""
#define EDGERNN_NEXT_PASS "addi a0, a0, 32\n  addi a1, a1, 32\n  bne a1, t5, 5b\n.set .Lat, 0\n"

#define EDGERNN_TWO_CHANNELS(channel, first, second)                                             \
    "lb t1, .Lat + 16 + " channel "(a0)\n  lb t2, .Lat + 17 + " channel "(a0)\n"                 \
    "lh t3, 2 * " channel "(t0)\n          lh t4, 2 * " channel " + 2(t0)\n"                     \
    "mul t1, t1, t3\n                      mul t2, t2, t4\n"                                     \
    "add " first ", " first ", t1\n        add " second ", " second ", t2\n"

#define EDGERNN_TAP                                                                              \
    "lw t0, .Lat(a1)\n  add t0, t0, a3\n"                                                        \
    EDGERNN_TWO_CHANNELS("0", "a4", "a5") EDGERNN_TWO_CHANNELS("2", "a6", "a7")                  \
    ".set .Lat, .Lat + 4\n"

/* t1 is the largest result, and t2 the least. */
#define EDGERNN_FINISH(channel, sum)                                                             \
    "lw t0, .Lat + 16 + 4 * " channel "(a0)\n"                                                   \
    "mulhsu " sum ", " sum ", t0\n  addi " sum ", " sum ", 1\n  srai " sum ", " sum ", 1\n"      \
    "bge t1, " sum ", 3f\n  mv " sum ", t1\n"                                                    \
    "3: bge " sum ", t2, 4f\n  mv " sum ", t2\n"                                                 \
    "4: sh " sum ", 2 * " channel "(a2)\n"

#define EDGERNN_DEPTHWISE_BODY                                                                   \
    "addi sp, sp, -16\n  sw a0, 0(sp)\n"                                                         \
    "lw t6, 4(a0)\n  lw a0, 0(a0)\n"                                                             \
    "li a3, 0\n"                                                                                 \
    "1:\n"                                                                                       \
    "lw a4, 0(a0)\n  lw a5, 4(a0)\n  lw a6, 8(a0)\n  lw a7, 12(a0)\n"                            \
    ".set .Lat, 0\n"                                                                             \
    EDGERNN_ALL_TAPS("li t5, 32 * .Lpasses\n  add t5, t5, a1\n",                                 \
                     ".rept 4\n" EDGERNN_TAP ".endr\n", "", EDGERNN_TAP)                         \
    ".if .Lpasses\n  li t5, 32 * .Lpasses\n  sub a1, a1, t5\n  .endif\n"                         \
    "li t1, 32767\n  li t2, -32768 * (1 - .Lrelu)\n"                                             \
    EDGERNN_FINISH("0", "a4") EDGERNN_FINISH("1", "a5")                                          \
    EDGERNN_FINISH("2", "a6") EDGERNN_FINISH("3", "a7")                                          \
    "lw t0, .Lat + 32(a0)\n"                                                                     \
    "addi a0, a0, .Lat + 36\n"                                                                   \
    "add a2, a2, t0\n  add a3, a3, t0\n"                                                         \
    "bnez t0, 1b\n"                                                                              \
    /* From this band's last block to the next band's first. */                                  \
    "lw a0, 0(sp)\n  addi a2, a2, 8\n  addi t6, t6, -1\n"                                        \
    "lw a4, 8(a0)\n  lw a5, 12(a0)\n  lw a0, 0(a0)\n"                                            \
    "sub a4, a4, a5\n  slli a4, a4, 1\n  add a3, a3, a4\n  addi a3, a3, 8\n"                     \
    "bnez t6, 1b\n"                                                                              \
    "addi sp, sp, 16\n"                                                                          \
    "ret\n"

#endif
