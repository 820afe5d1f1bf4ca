/* edgernn runtime: the matrix product for Cortex-M55 and M85. SPDX-License-Identifier: Apache-2.0
 *
 * The operand is split into a plane of low bytes, less 128, and a plane of high bytes. Then 16
 * weights need one load and two 8-bit VMLADAVAs, where widening them would need two of each.
 *
 * A block is 4 rows: 4 starting sums, 16 weights of each row in turn, a Q31 multiplier. */
#ifndef EDGERNN_PRODUCT_HELIUM_H
#define EDGERNN_PRODUCT_HELIUM_H

#include "edgernn_lanes_helium.h"

typedef uint32_t edgernn_weight;

#define EDGERNN_BLOCK_ROWS 4
#define EDGERNN_BLOCK_SIZE(columns) (5 + EDGERNN_ROUND_UP(columns, 16))
/* Bytes in a plane. What lies beyond the last column meets only zero weights. */
#define EDGERNN_OPERAND_SIZE(columns) (EDGERNN_ROUND_UP(columns, 16) + 8)
#define EDGERNN_KERNEL(columns) edgernn_product_##columns

/* The loop is in assembly because gcc 12 makes none that predicates its own tail. That costs one
 * instruction a turn, and no more for a count that is odd or not known until it runs. */
EDGERNN_INLINE void edgernn_append(edgernn_operand *x, int32_t at, const int16_t *values,
                                   int32_t count)
{
    int8_t *low = (int8_t *)x->elements + at;
    int8_t *high = low + EDGERNN_OPERAND_SIZE(x->columns);
    if (__builtin_constant_p(count) && count <= EDGERNN_LANES) { /* which needs no loop */
        int16x8_t doubled = count < EDGERNN_LANES ? edgernn_load_some(values, count)
                                                  : edgernn_load(values);
        doubled = vqshlq_n_s16(vminq_s16(doubled, vdupq_n_s16(16383)), 1);
        vstrbq_s16(low, veorq_s16(doubled, vdupq_n_s16(128)));
        vstrbq_s16(high, vshrq_n_s16(doubled, 8));
        return;
    }
    __asm__ volatile("dlstp.16 lr, %[count]\n"
                     "1: vldrh.u16 q0, [%[values]], #16\n"
                     "vmin.s16  q0, q0, %q[limit]\n"
                     "vqshl.s16 q0, q0, #1\n"
                     "veor      q1, q0, %q[offset]\n"
                     "vstrb.16  q1, [%[low]], #8\n"
                     "vshr.s16  q0, q0, #8\n"
                     "vstrb.16  q0, [%[high]], #8\n"
                     "letp lr, 1b"
                     : [values] "+&r"(values), [low] "+&l"(low), [high] "+&l"(high)
                     : [count] "r"(count), [limit] "w"(vdupq_n_s16(16383)),
                       [offset] "w"(vdupq_n_s16(128))
                     : "q0", "q1", "lr", "memory");
}

/* r1 weights, r3 and r5 the planes, r7 where sums go, r9 blocks left, r11 scratch. A sum must be
 * in an even register: r0 r4 r8 r12 for the low plane, and r2 r6 r10 lr for the high one. */
#define EDGERNN_ROW(q, low_sum, high_sum, low, high, high_mac)                    \
    "vldrw.u32 " q ", [r1], #16\n"                                                \
    "vmladava.s8 " low_sum ", " q ", " low "\n"                                   \
    high_mac " " high_sum ", " q ", " high "\n"

#define EDGERNN_SIXTEEN_COLUMNS(low, high, high_mac)                              \
    EDGERNN_ROW("q0", "r0", "r2", low, high, high_mac)                            \
    EDGERNN_ROW("q1", "r4", "r6", low, high, high_mac)                            \
    EDGERNN_ROW("q0", "r8", "r10", low, high, high_mac)                           \
    EDGERNN_ROW("q1", "r12", "lr", low, high, high_mac)

#define EDGERNN_LOAD_PLANES(low, high) \
    "vldrw.u32 " low ", [r3], #16\n  vldrw.u32 " high ", [r5], #16\n"

#define EDGERNN_LATER_COLUMNS \
    EDGERNN_LOAD_PLANES("q2", "q3") EDGERNN_SIXTEEN_COLUMNS("q2", "q3", "vmladava.s8")

/* A kernel for each number of columns. The first 32 columns of the operand stay in q4-q7. */
#define EDGERNN_DEFINE_KERNEL(columns)                                                           \
    EDGERNN_ASSEMBLY void edgernn_product_##columns(                                             \
        EDGERNN_UNUSED const edgernn_weight *w, EDGERNN_UNUSED const edgernn_operand *x,         \
        EDGERNN_UNUSED int16_t *sums, EDGERNN_UNUSED int32_t blocks)                             \
    {                                                                                            \
        __asm__(".set .Lchunks, (" #columns " + 15) / 16\n" EDGERNN_KERNEL_BODY);                \
    }

#define EDGERNN_KERNEL_BODY                                                                      \
    "push  {r4-r11, lr}\n"                                                                       \
    "vpush {d8-d15}\n"                                                                           \
    "mov   r7, r2\n"                                                                             \
    "mov   r9, r3\n"                                                                             \
    "ldr   r3, [r1]\n"                                                                           \
    "mov   r1, r0\n"                                                                             \
    ".if .Lchunks < 256\n"                                                                       \
    "addw  r5, r3, #16 * .Lchunks + 8\n"                                                         \
    ".else\n"                                                                                    \
    "movw  r5, #.Lchunks\n"                                                                      \
    "add   r5, r3, r5, lsl #4\n"                                                                 \
    "adds  r5, #8\n"                                                                             \
    ".endif\n"                                                                                   \
    EDGERNN_LOAD_PLANES("q4", "q5")                                                              \
    ".if .Lchunks > 1\n" EDGERNN_LOAD_PLANES("q6", "q7") ".endif\n"                              \
    ".if .Lchunks == 3\n" EDGERNN_LOAD_PLANES("q2", "q3") ".endif\n"                             \
    "push  {r3, r5}\n"                                                                           \
    "1:\n"                                                                                       \
    "ldm   r1!, {r0, r4, r8, r12}\n"                                                             \
    EDGERNN_SIXTEEN_COLUMNS("q4", "q5", "vmladav.s8")                                            \
    ".if .Lchunks > 1\n" EDGERNN_SIXTEEN_COLUMNS("q6", "q7", "vmladava.s8") ".endif\n"           \
    ".if .Lchunks == 3\n" EDGERNN_SIXTEEN_COLUMNS("q2", "q3", "vmladava.s8")                     \
    ".elseif .Lchunks > 3\n"                                                                     \
    "ldrd  r3, r5, [sp]\n"                                                                       \
    ".rept (.Lchunks - 2) % 10\n" EDGERNN_LATER_COLUMNS ".endr\n"                                \
    ".if .Lchunks >= 12\n"                                                                       \
    "movw  r11, #(.Lchunks - 2) / 10\n"                                                          \
    "2:\n"                                                                                       \
    ".rept 10\n" EDGERNN_LATER_COLUMNS ".endr\n"                                                 \
    "subs  r11, r11, #1\n"                                                                       \
    "bne   2b\n"                                                                                 \
    ".endif\n"                                                                                   \
    ".endif\n"                                                                                   \
    "ldr   r11, [r1], #4\n"                                                                      \
    "add   r0, r0, r2, lsl #8\n"                                                                 \
    "add   r4, r4, r6, lsl #8\n"                                                                 \
    "add   r8, r8, r10, lsl #8\n"                                                                \
    "add   r12, r12, lr, lsl #8\n"                                                               \
    "vmov  d0, r0, r4\n"                                                                         \
    "vmov  d1, r8, r12\n"                                                                        \
    "vqrdmulh.s32 q0, q0, r11\n"                                                                 \
    "vqmovnb.s32 q0, q0\n"                                                                       \
    "vstrh.32 q0, [r7], #8\n"                                                                    \
    "subs  r9, r9, #1\n"                                                                         \
    "bne   1b\n"                                                                                 \
    "add   sp, #8\n"                                                                             \
    "vpop  {d8-d15}\n"                                                                           \
    "pop   {r4-r11, pc}\n"

#endif
