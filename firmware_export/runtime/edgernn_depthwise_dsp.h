/* edgernn runtime: the depthwise kernel for Cortex-M4, M7 and M33.
 * SPDX-License-Identifier: Apache-2.0
 *
 * Weights are stored as int16, so that a tap of four channels takes 8 instructions.
 *
 * A block is 4 channels: 4 biases, 4 weights for each tap, 4 multipliers in Q32, and the bytes from
 * its input to the next block's, or 0 in the last block. */
#ifndef EDGERNN_DEPTHWISE_DSP_H
#define EDGERNN_DEPTHWISE_DSP_H

#define EDGERNN_FEWEST_CHANNELS 4

/* r0 weights, r1 taps, r2 and r3 offsets into a tap, r4-r7 sums, r8-r9 inputs, lr the result. */
#ifdef __ARM_FEATURE_UNALIGNED
#define EDGERNN_LOAD_FOUR "ldr r8, [r9, r2]\n  ldr r9, [r9, r3]\n"
#else
#define EDGERNN_LOAD_FOUR                                                          \
    "add r11, r9, r2\n"                                                            \
    "ldrh r8, [r11]\n      ldrh r10, [r11, #2]\n  orr r8, r8, r10, lsl #16\n"      \
    "ldrh r9, [r11, #4]\n  ldrh r10, [r11, #6]\n  orr r9, r9, r10, lsl #16\n"
#endif

#define EDGERNN_TAP                                                                              \
    "ldr    r9, [r1], #4\n" EDGERNN_LOAD_FOUR                                                    \
    "ldm    r0!, {r10, r11}\n"                                                                   \
    "smlabb r4, r8, r10, r4\n"                                                                   \
    "smlatt r5, r8, r10, r5\n"                                                                   \
    "smlabb r6, r9, r11, r6\n"                                                                   \
    "smlatt r7, r9, r11, r7\n"

#define EDGERNN_FINISH(sum, multiplier, offset)                                                  \
    "smmulr " sum ", " sum ", " multiplier "\n"                                                  \
    ".if .Lrelu\n  usat " sum ", #15, " sum "\n"                                                 \
    ".else\n       ssat " sum ", #16, " sum "\n  .endif\n"                                       \
    "strh " sum ", [lr, #" offset "]\n"

#define EDGERNN_DEPTHWISE_BODY                                                                   \
    "push  {r4-r11, lr}\n"                                                                       \
    "mov   lr, r2\n"                                                                             \
    "ldm   r0, {r0, r4, r5, r6}\n"                                                               \
    "subs  r5, r5, r6\n"                                                                         \
    "adds  r5, #4\n"                                                                             \
    /* the weights, the bands left, and the elements from a band's last block to the next band */ \
    "push  {r0, r4, r5}\n"                                                                       \
    "movs  r2, #0\n"                                                                             \
    "1:\n"                                                                                       \
    "adds  r3, r2, #4\n"                                                                         \
    "ldm   r0!, {r4, r5, r6, r7}\n"                                                              \
    EDGERNN_ALL_TAPS("addw r12, r1, #32 * .Lpasses\n", ".rept 4\n" EDGERNN_TAP ".endr\n",        \
                     "", EDGERNN_TAP)                                                            \
    "subw  r1, r1, #4 * .Ltaps\n"                                                                \
    "ldm   r0!, {r8, r9, r10, r11, r12}\n"                                                       \
    EDGERNN_FINISH("r4", "r8", "0") EDGERNN_FINISH("r5", "r9", "2")                              \
    EDGERNN_FINISH("r6", "r10", "4") EDGERNN_FINISH("r7", "r11", "6")                            \
    "add   r2, r12\n"                                                                            \
    "add   lr, r12\n"                                                                            \
    "cmp   r12, #0\n"                                                                            \
    "bne   1b\n"                                                                                 \
    "ldm   sp, {r0, r4, r5}\n"                                                                   \
    "add   r2, r2, r5, lsl #1\n"                                                                 \
    "add   lr, lr, #8\n"                                                                         \
    "subs  r4, #1\n"                                                                             \
    "str   r4, [sp, #4]\n"                                                                       \
    "bne   1b\n"                                                                                 \
    "add   sp, #12\n"                                                                            \
    "pop   {r4-r11, pc}\n"

#endif
