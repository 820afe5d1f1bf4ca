/* Counts with the low word of RISC-V's machine timer, at MTIME_ADDRESS.
 * SPDX-License-Identifier: Apache-2.0 */
#include "board.h"

static uint32_t last;

void timer_start(void) { last = REGISTER(MTIME_ADDRESS); }

uint32_t timer_lap(void)
{
    const uint32_t before = last;
    last = REGISTER(MTIME_ADDRESS);
    return last - before;
}
