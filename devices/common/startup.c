/* Test firmware for any Cortex-M: reset, faults, and the runner's loop.
 * SPDX-License-Identifier: Apache-2.0 */
#include <stddef.h>

#include "board.h"
#include "edgernn_runner.h"

#define AIRCR REGISTER(0xe000ed0c)
#define CCR REGISTER(0xe000ed14)
#define CPACR REGISTER(0xe000ed88)

#define STACK_PAINT 0xc5c5c5c5u
#define STACK_WATCHED 32768 /* words */

extern uint32_t data_load[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

/* Finds the deepest word that is no longer paint, and paints again. */
static uint32_t stack_used(void)
{
    const uintptr_t caller = (uintptr_t)__builtin_dwarf_cfa();
    volatile uint32_t *own, *word;
    __asm__ volatile("mov %0, sp" : "=r"(own) : : "memory"); /* not before the prologue */
    word = own - bss_end > STACK_WATCHED ? own - STACK_WATCHED : bss_end;
    while (word < own && *word == STACK_PAINT) {
        word++;
    }
    const uintptr_t deepest = (uintptr_t)word;
    while (word < own) {
        *word++ = STACK_PAINT;
    }
    return caller - deepest;
}

static const edgernn_port port = {uart_read_byte, uart_write_byte, timer_lap, stack_used};

__attribute__((used)) static void report_fault(const uint32_t *saved_registers)
{
    edgernn_runner_report_fault(&port, saved_registers[6]);
    uart_write_byte(0); /* pushes the end of the report out of the UART before the reset */
    uart_write_byte(0);
    AIRCR = 0x05fa0004;
    for (;;) {
    }
}

__attribute__((naked)) static void fault_handler(void)
{
    __asm__("mov r0, sp\n\tbl report_fault");
}

__attribute__((weak)) void systick_handler(void) {}

__attribute__((noinline)) static void serve(void)
{
    for (volatile uint32_t *to = data_start, *from = data_load; to < data_end;) {
        *to++ = *from++;
    }
    for (volatile uint32_t *to = bss_start; to < bss_end;) {
        *to++ = 0;
    }
    uart_start();
    timer_start();
    for (;;) {
        edgernn_runner_poll(&port);
    }
}

void reset_handler(void)
{
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    CPACR |= 0xfu << 20; /* CP10 and CP11, before any FPU or Helium instruction */
#endif
#if defined(__ARM_FEATURE_MVE) || defined(__ARM_ARCH_8_1M_MAIN__)
    CCR |= 1u << 19; /* low-overhead loops */
#endif
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    serve();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[15])(void);
} vectors = {
    stack_top,
    {reset_handler, fault_handler, fault_handler, fault_handler, fault_handler, fault_handler,
     fault_handler, NULL, NULL, NULL, fault_handler, fault_handler, NULL, fault_handler,
     systick_handler},
};
