/* What a board's sources provide to the test firmware. SPDX-License-Identifier: Apache-2.0 */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

#ifndef BAUD
#define BAUD 115200
#endif

void uart_start(void);
int uart_read_byte(void); /* -1 if nothing has arrived */
void uart_write_byte(uint8_t byte);

void timer_start(void);
uint32_t timer_lap(void); /* ticks since the last call */

#endif
