/* edgernn runtime: what differs by compiler, and what every kernel shares.
 *
 * The runtime is all static, so that each layer's sizes and shifts become constants in its code
 * and any number of exports link into one firmware. SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_CORE_H
#define EDGERNN_CORE_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__) && defined(__ARM_ARCH_PROFILE) && !defined(__ARM_BIG_ENDIAN)
#if __ARM_ARCH_PROFILE == 'M'

/* The Cortex-M kernels use every register, so an interrupt that expects r9 to hold the address of
 * its data would find a sum there. Position-independent builds may reserve a register in that way,
 * and no macro tells whether they do. Nor does any show -ffixed-r9. */
#ifndef EDGERNN_RESERVED_REGISTER
#if defined(__PIC__) || defined(__ARM_RWPI)
#pragma message("edgernn: using portable C, which is slower. If this build reserves no register, as -msingle-pic-base does, define EDGERNN_RESERVED_REGISTER=0.")
#define EDGERNN_RESERVED_REGISTER 1
#else
#define EDGERNN_RESERVED_REGISTER 0
#endif
#endif

#if !EDGERNN_RESERVED_REGISTER
#define EDGERNN_CORTEX_M /* with a compiler that takes the kernels' assembly */
#endif
#ifdef __ARM_FEATURE_DSP
#define EDGERNN_DSP_INSTRUCTIONS /* cores with Helium have these too */
#endif
#endif
#endif

/* A little-endian RISC-V core with 32 registers and a multiplier, and likewise such a compiler. */
#if defined(__GNUC__) && defined(__riscv_mul) && !defined(__riscv_32e) && !defined(__riscv_abi_rve)
#if __riscv_xlen == 32 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define EDGERNN_RISCV32
#endif
#endif

/* The model defines these as attributes where the user has chosen sections. */
#ifndef EDGERNN_CODE
#define EDGERNN_CODE
#endif
#ifndef EDGERNN_CONSTANTS
#define EDGERNN_CONSTANTS
#endif

#ifdef __GNUC__
#ifdef __OPTIMIZE__
#define EDGERNN_INLINE static inline __attribute__((always_inline, unused))
#else /* Unoptimized, each inlined copy would have its own variables, in kilobytes of stack. */
#define EDGERNN_INLINE static inline __attribute__((unused)) EDGERNN_CODE
#endif
#define EDGERNN_FUNCTION static __attribute__((noinline, unused)) EDGERNN_CODE
/* A stack protector would write its canary into a frame that a naked function does not have. */
#if defined(__clang__) || __GNUC__ >= 11
#define EDGERNN_UNPROTECTED no_stack_protector
#else
#define EDGERNN_UNPROTECTED optimize("no-stack-protector")
#endif
#define EDGERNN_ASSEMBLY \
    EDGERNN_FUNCTION __attribute__((naked, no_instrument_function, EDGERNN_UNPROTECTED))
#define EDGERNN_STRUCT __extension__ static const /* C++ has named fields only from C++20 on */
#define EDGERNN_UNUSED __attribute__((unused))
#define EDGERNN_ALIGNED __attribute__((aligned(4)))
#define EDGERNN_RARELY(condition) __builtin_expect(!!(condition), 0)
/* Hides a value from the optimizer, which then keeps it in a register as it is. */
#define EDGERNN_OPAQUE(variable) __asm__("" : "+r"(variable))
#else
#define EDGERNN_INLINE static inline
#define EDGERNN_FUNCTION static inline EDGERNN_CODE
#define EDGERNN_STRUCT static const
#define EDGERNN_UNUSED
#define EDGERNN_ALIGNED
#define EDGERNN_RARELY(condition) (condition)
#define EDGERNN_OPAQUE(variable) (void)(variable)
#endif

/* Goes before a loop. Unrolled by clang, one over vectors spills hundreds of bytes to the stack. */
#if defined(__clang__) && defined(__ARM_FEATURE_MVE)
#define EDGERNN_ROLLED _Pragma("clang loop unroll(disable)")
#else
#define EDGERNN_ROLLED
#endif

#define EDGERNN_ROUND_UP(n, multiple) (((n) + (multiple) - 1) / (multiple) * (multiple))

/* Arrays that the runtime writes are this long, so that the last vector may be stored whole. */
#define EDGERNN_PADDED(n) EDGERNN_ROUND_UP(n, 8)

EDGERNN_INLINE int32_t edgernn_clamp(int32_t x, int32_t low, int32_t high)
{
    return x < low ? low : x > high ? high : x;
}

/* An export's sums always fit. Those of a forged update may not, and must still be defined. */
EDGERNN_INLINE int32_t edgernn_wrapping_add(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

/* Four bytes, low first, whatever the core's own byte order. */
EDGERNN_INLINE int32_t edgernn_word(const int8_t *bytes)
{
    const uint8_t *b = (const uint8_t *)bytes;
    return bytes[3] * (int32_t)0x1000000 + (b[0] | (int32_t)b[1] << 8 | (int32_t)b[2] << 16);
}

/* sum * mantissa / 2^shift as an int16, with ties upward. It needs no 64-bit product, since the
 * mantissa has 8 bits and the shift is at least 9. */
EDGERNN_INLINE int32_t edgernn_scaled(int32_t sum, int32_t mantissa, int32_t shift)
{
    const int32_t product = (sum >> 8) * mantissa + ((sum & 255) * mantissa >> 8);
    return edgernn_clamp(((product >> (shift - 9)) + 1) >> 1, -32768, 32767);
}

#ifdef EDGERNN_DSP_INSTRUCTIONS
/* The sum, plus the products of the low halves and of the high halves. It is in assembly because gcc
 * has built-in functions for SMLAD and SSAT only from version 10 on. */
EDGERNN_INLINE int32_t edgernn_smlad(int32_t a, int32_t b, int32_t sum)
{
    int32_t result;
    __asm__("smlad %0, %1, %2, %3" : "=r"(result) : "r"(a), "r"(b), "r"(sum));
    return result;
}
#endif

/* A matrix's input: clamped to -16384..16383, doubled, and laid out as the kernel wants it. */
typedef struct {
    int16_t *elements;
    int32_t columns;
    uint32_t sum; /* of the elements, for kernels that store weights with an offset */
} edgernn_operand;

/* Declares an operand with its storage. Fill it from left to right with edgernn_append. */
#define EDGERNN_OPERAND(name, columns)                                      \
    EDGERNN_ALIGNED int16_t name##_elements[EDGERNN_OPERAND_SIZE(columns)]; \
    edgernn_operand name = {name##_elements, columns, 0}

#endif
