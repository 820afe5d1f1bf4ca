/* Test firmware for any board: reset, faults, and the runner's loop.
 * SPDX-License-Identifier: Apache-2.0 */
#include <stddef.h>

#include "board.h"
#include "edgernn_runner.h"

#define STACK_PAINT 0xc5c5c5c5u
#define STACK_WATCHED 32768 /* words */

extern uint32_t data_load[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

/* The core's header calls these, from assembly in places. */
__attribute__((used, noinline)) void serve(void);
__attribute__((used)) void report_fault(uint32_t address);

#ifdef __riscv
#include "core_riscv.h"
#else
#include "core_cortex_m.h"
#endif

/* Finds the deepest word that is no longer paint, and paints again. */
static uint32_t stack_used(void)
{
    const uintptr_t caller = (uintptr_t)__builtin_dwarf_cfa();
    volatile uint32_t *frame, *word;
    __asm__ volatile(READ_STACK_POINTER : "=r"(frame) : : "memory"); /* not before the prologue */
    word = frame - bss_end > STACK_WATCHED ? frame - STACK_WATCHED : bss_end;
    while (word < frame && *word == STACK_PAINT) {
        word++;
    }
    const uintptr_t deepest = (uintptr_t)word;
    while (word < frame) {
        *word++ = STACK_PAINT;
    }
    return caller - deepest;
}

static const edgernn_port port = {uart_read_byte, uart_write_byte, timer_lap, stack_used};

void report_fault(uint32_t address)
{
    edgernn_runner_report_fault(&port, address);
    uart_write_byte(0); /* pushes the end of the report out of the UART before the reset */
    uart_write_byte(0);
}

void serve(void)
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
