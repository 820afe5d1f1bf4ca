/* The nRF51 has no SysTick, so TIMER0 counts its 16 MHz clock.
 * SPDX-License-Identifier: Apache-2.0 */
#include "board.h"

#define TIMER0(offset) REGISTER(0x40008000 + (offset))
#define TASKS_START TIMER0(0x000)
#define TASKS_CAPTURE0 TIMER0(0x040)
#define BITMODE TIMER0(0x508)
#define PRESCALER TIMER0(0x510)
#define CC0 TIMER0(0x540)

void timer_start(void)
{
    BITMODE = 3; /* 32 bits */
    PRESCALER = 0;
    TASKS_START = 1;
}

uint32_t timer_lap(void)
{
    const uint32_t before = CC0;
    TASKS_CAPTURE0 = 1;
    return CC0 - before;
}
