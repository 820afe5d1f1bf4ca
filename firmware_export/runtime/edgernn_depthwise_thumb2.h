/* edgernn runtime: the depthwise kernel for the Cortex-M3, and an M33 without the DSP extension.
 * SPDX-License-Identifier: Apache-2.0
 *
 * A block is one channel: its bias, its weights in whole words, and a multiplier in Q32. */
#ifndef EDGERNN_DEPTHWISE_THUMB2_H
#define EDGERNN_DEPTHWISE_THUMB2_H

#define EDGERNN_FEWEST_CHANNELS 1

/* r0 weights, r1 taps, r2 the result, r3 the offset into a tap, r4-r7 taps, r8 the sum. */
#define EDGERNN_TAP(tap)                                                                         \
    "ldrsh " tap ", [" tap ", r3]\n"                                                             \
    "ldrsb lr, [r0], #1\n"                                                                       \
    "mla   r8, " tap ", lr, r8\n"

#define EDGERNN_DEPTHWISE_BODY                                                                   \
    "push  {r4-r11, lr}\n"                                                                       \
    "mov   r11, r0\n"                                                                            \
    "ldr   r10, [r11, #4]\n" /* the bands left */                                                \
    "movs  r3, #0\n"                                                                             \
    "1:\n"                                                                                       \
    "ldr   r0, [r11]\n"                                                                          \
    "ldr   r9, [r11, #12]\n" /* the channels left */                                             \
    "2:\n"                                                                                       \
    "ldr   r8, [r0], #4\n"                                                                       \
    EDGERNN_ALL_TAPS("addw r12, r1, #32 * .Lpasses\n",                                           \
                     "ldm r1!, {r4-r7}\n.irp tap, r4, r5, r6, r7\n" EDGERNN_TAP("\\tap") ".endr\n", \
                     "", "ldr r4, [r1], #4\n" EDGERNN_TAP("r4"))                                 \
    "subw  r1, r1, #4 * .Ltaps\n"                                                                \
    ".if .Ltaps & 3\n  adds r0, #4 - (.Ltaps & 3)\n  .endif\n"                                   \
    "ldr   r4, [r0], #4\n"                                                                       \
    "smull r5, r4, r8, r4\n"                                                                     \
    "add   r4, r4, r5, lsr #31\n"                                                                \
    ".if .Lrelu\n  usat r4, #15, r4\n  .else\n  ssat r4, #16, r4\n  .endif\n"                    \
    "strh  r4, [r2], #2\n"                                                                       \
    "adds  r3, #2\n"                                                                             \
    "subs  r9, r9, #1\n"                                                                         \
    "bne   2b\n"                                                                                 \
    "ldrd  r4, r5, [r11, #8]\n"                                                                  \
    "subs  r4, r4, r5\n"                                                                         \
    "add   r3, r3, r4, lsl #1\n"                                                                 \
    "subs  r10, r10, #1\n"                                                                       \
    "bne   1b\n"                                                                                 \
    "pop   {r4-r11, pc}\n"

#endif
