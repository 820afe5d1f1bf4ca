/* edgernn runtime: the depthwise kernel for Cortex-M55 and M85. SPDX-License-Identifier: Apache-2.0
 *
 * Helium has no widening multiply-add by lanes, so a tap of eight channels takes two products and
 * two sums: one for the even channels, and one for the odd.
 *
 * A block is 8 channels, or 16 if .Lwide: their biases, their weights for each tap, their
 * multipliers in Q31, and the bytes from its input to the next block's, or 0 in the last block. */
#ifndef EDGERNN_DEPTHWISE_HELIUM_H
#define EDGERNN_DEPTHWISE_HELIUM_H

#define EDGERNN_FEWEST_CHANNELS 8

/* r0 weights, r1 taps, r2 the result, r3 the offset into a tap, r4-r7 taps, q0-q3 sums. */
#define EDGERNN_EIGHT_CHANNELS(address, even, odd)                                               \
    "vldrh.u16  q4, " address "\n"                                                               \
    "vldrb.s16  q5, [r0], #8\n"                                                                  \
    "vmullb.s16 q6, q4, q5\n"                                                                    \
    "vadd.i32 " even ", " even ", q6\n"                                                          \
    "vmullt.s16 q7, q4, q5\n"                                                                    \
    "vadd.i32 " odd ", " odd ", q7\n"

#define EDGERNN_TAP(tap)                                                                         \
    "add " tap ", r3\n"                                                                          \
    EDGERNN_EIGHT_CHANNELS("[" tap "]", "q0", "q1")                                              \
    ".if .Lwide\n" EDGERNN_EIGHT_CHANNELS("[" tap ", #16]", "q2", "q3") ".endif\n"

#define EDGERNN_FINISH(even, odd, address)                                                       \
    "vldrw.u32 q4, [r0], #16\n  vqrdmulh.s32 " even ", " even ", q4\n"                           \
    "vldrw.u32 q5, [r0], #16\n  vqrdmulh.s32 " odd ", " odd ", q5\n"                             \
    "vqmovnb.s32 " even ", " even "\n"                                                           \
    "vqmovnt.s32 " even ", " odd "\n"                                                            \
    ".if .Lrelu\n  vmax.s16 " even ", " even ", q6\n  .endif\n"                                  \
    "vstrh.16 " even ", " address "\n"

#define EDGERNN_DEPTHWISE_BODY                                                                   \
    "push  {r4-r10, lr}\n"                                                                       \
    "vpush {d8-d15}\n"                                                                           \
    /* r8 the weights, r9 the bands left, r10 the elements from a band's last block to the next */ \
    "ldm   r0, {r8, r9, r10, r12}\n"                                                             \
    "sub   r10, r10, r12\n"                                                                      \
    "add   r10, r10, #8 + 8 * .Lwide\n"                                                          \
    "movs  r3, #0\n"                                                                             \
    "1:\n"                                                                                       \
    "mov   r0, r8\n"                                                                             \
    "2:\n"                                                                                       \
    "vldrw.u32 q0, [r0], #16\n  vldrw.u32 q1, [r0], #16\n"                                       \
    ".if .Lwide\n  vldrw.u32 q2, [r0], #16\n  vldrw.u32 q3, [r0], #16\n  .endif\n"               \
    EDGERNN_ALL_TAPS("addw r12, r1, #32 * .Lpasses\n",                                           \
                     "ldm r1!, {r4-r7}\n.irp tap, r4, r5, r6, r7\n" EDGERNN_TAP("\\tap") ".endr\n", \
                     "", "ldr r4, [r1], #4\n" EDGERNN_TAP("r4"))                                 \
    "subw  r1, r1, #4 * .Ltaps\n"                                                                \
    ".if .Lrelu\n  vmov.i32 q6, #0\n  .endif\n"                                                  \
    EDGERNN_FINISH("q0", "q1", "[r2]")                                                           \
    ".if .Lwide\n" EDGERNN_FINISH("q2", "q3", "[r2, #16]") ".endif\n"                            \
    "ldr   r4, [r0], #4\n"                                                                       \
    "add   r2, r4\n"                                                                             \
    "add   r3, r4\n"                                                                             \
    "cmp   r4, #0\n"                                                                             \
    "bne   2b\n"                                                                                 \
    "add   r3, r3, r10, lsl #1\n"                                                                \
    "adds  r2, #16 + 16 * .Lwide\n"                                                              \
    "subs  r9, r9, #1\n"                                                                         \
    "bne   1b\n"                                                                                 \
    "vpop  {d8-d15}\n"                                                                           \
    "pop   {r4-r10, pc}\n"

#endif
