/* Counts processor clock cycles with SysTick. SPDX-License-Identifier: Apache-2.0 */
#include "board.h"

#define CONTROL REGISTER(0xe000e010)
#define RELOAD REGISTER(0xe000e014)
#define CURRENT REGISTER(0xe000e018)

#define PERIOD 0x1000000u /* the counter has 24 bits */

static volatile uint32_t wraps;

void systick_handler(void) { wraps++; }

void timer_start(void)
{
    RELOAD = PERIOD - 1;
    CURRENT = 0;
    CONTROL = 7; /* enabled, with its interrupt, on the processor's clock */
}

uint32_t timer_lap(void)
{
    uint32_t before, left;
    do {
        before = wraps;
        left = CURRENT;
    } while (before != wraps);
    CURRENT = 0; /* restarts the period, so that a short lap never pays for an interrupt */
    wraps = 0;
    return before * PERIOD + ((PERIOD - left) & (PERIOD - 1));
}
