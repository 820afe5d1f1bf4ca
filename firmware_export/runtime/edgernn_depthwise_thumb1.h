/* edgernn runtime: the depthwise kernel for Cortex-M0, M0+ and M23.
 * SPDX-License-Identifier: Apache-2.0
 *
 * It reads the blocks of edgernn_depthwise_in_c, and takes each weight from its word by a shift. */
#ifndef EDGERNN_DEPTHWISE_THUMB1_H
#define EDGERNN_DEPTHWISE_THUMB1_H

#define EDGERNN_FEWEST_CHANNELS 1

/* r0 weights, r1 taps, r2 the offset into a tap, r3 the sum, r4-r5 taps, r7 up to four weights. */
#define EDGERNN_TAP(tap, weight)                                                                 \
    "ldrsh " tap ", [" tap ", r2]\n  muls " tap ", " weight ", " tap "\n  adds r3, r3, " tap "\n"

#define EDGERNN_NEXT_WEIGHT "sxtb r6, r7\n  asrs r7, r7, #8\n"

#define EDGERNN_FOUR_TAPS                                                                        \
    "ldm r0!, {r7}\n"                                                                            \
    "ldm r1!, {r4, r5}\n"                                                                        \
    EDGERNN_NEXT_WEIGHT EDGERNN_TAP("r4", "r6") EDGERNN_NEXT_WEIGHT EDGERNN_TAP("r5", "r6")      \
    "ldm r1!, {r4, r5}\n"                                                                        \
    EDGERNN_NEXT_WEIGHT EDGERNN_TAP("r4", "r6") EDGERNN_TAP("r5", "r7")

#define EDGERNN_DEPTHWISE_BODY                                                                   \
    "push {r4-r7, lr}\n"                                                                         \
    "ldr r3, [r0, #4]\n"                                                                         \
    /* At sp: 0 the layer, 4 the taps, 8 the result less the offset, 12 the bands left. */       \
    "push {r0-r3}\n"                                                                             \
    "movs r2, #0\n"                                                                              \
    "1:\n"                                                                                       \
    "ldr r4, [sp]\n  ldr r0, [r4]\n"                                                             \
    "ldr r4, [r4, #12]\n  lsls r4, r4, #1\n  adds r4, r4, r2\n  mov lr, r4\n" /* the band's end */ \
    "2:\n"                                                                                       \
    "ldr r1, [sp, #4]\n"                                                                         \
    "ldm r0!, {r3}\n"                                                                            \
    EDGERNN_ALL_TAPS("movs r4, #.Lpasses\n  lsls r4, r4, #5\n  adds r4, r4, r1\n  mov r12, r4\n", \
                     EDGERNN_FOUR_TAPS, "ldm r0!, {r7}\n",                                       \
                     "ldm r1!, {r4}\n" EDGERNN_NEXT_WEIGHT EDGERNN_TAP("r4", "r6"))              \
    /* As edgernn_scaled. The carry out of the last shift rounds. */                             \
    "ldm r0!, {r4, r5}\n"                                                                        \
    "uxtb r6, r3\n      muls r6, r4, r6\n  lsrs r6, r6, #8\n"                                    \
    "asrs r3, r3, #8\n  muls r3, r4, r3\n  adds r3, r3, r6\n"                                    \
    "movs r6, #0\n      asrs r3, r5\n      adcs r3, r6\n"                                        \
    "sxth r6, r3\n      cmp r6, r3\n       beq 3f\n"                                             \
    "asrs r3, r3, #31\n  movs r6, #1\n  lsls r6, r6, #15\n  subs r6, #1\n  eors r3, r6\n"        \
    "3:\n"                                                                                       \
    ".if .Lrelu\n  asrs r6, r3, #31\n  bics r3, r6\n  .endif\n"                                  \
    "ldr r4, [sp, #8]\n  strh r3, [r4, r2]\n"                                                    \
    "adds r2, #2\n  cmp r2, lr\n  beq 4f\n  b 2b\n"                                              \
    "4:\n"                                                                                       \
    "ldr r5, [sp]\n  ldr r6, [r5, #8]\n  ldr r5, [r5, #12]\n"                                    \
    "subs r6, r6, r5\n  lsls r6, r6, #1\n" /* bytes from this band's end to the next one */      \
    "adds r2, r2, r6\n  subs r4, r4, r6\n  str r4, [sp, #8]\n"                                   \
    "ldr r3, [sp, #12]\n  subs r3, #1\n  str r3, [sp, #12]\n  beq 6f\n  b 1b\n"                  \
    "6:\n"                                                                                       \
    "add sp, #16\n"                                                                              \
    "pop {r4-r7, pc}\n"

#endif
