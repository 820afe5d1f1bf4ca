/* A 16550 UART with byte registers, at UART_BASE, on a clock of UART_HZ.
 * SPDX-License-Identifier: Apache-2.0 */
#include "board.h"

#define BYTE_REGISTER(offset) (*(volatile uint8_t *)(UART_BASE + (offset)))
#define DATA BYTE_REGISTER(0)
#define DIVISOR_LOW BYTE_REGISTER(0) /* these two while SHOW_DIVISOR is set */
#define DIVISOR_HIGH BYTE_REGISTER(1)
#define LINE_CONTROL BYTE_REGISTER(3)
#define LINE_STATUS BYTE_REGISTER(5)

enum { EIGHT_BITS = 0x03, SHOW_DIVISOR = 0x80 };
enum { RX_READY = 0x01, TX_EMPTY = 0x20 };

/* The FIFOs stay off, since turning them on drops a byte that has arrived. */
void uart_start(void)
{
    const uint32_t divisor = UART_HZ / 16 / BAUD;
    LINE_CONTROL = SHOW_DIVISOR;
    DIVISOR_LOW = (uint8_t)divisor;
    DIVISOR_HIGH = (uint8_t)(divisor >> 8);
    LINE_CONTROL = EIGHT_BITS;
}

int uart_read_byte(void) { return LINE_STATUS & RX_READY ? DATA : -1; }

void uart_write_byte(uint8_t byte)
{
    while (!(LINE_STATUS & TX_EMPTY)) {
    }
    DATA = byte;
}
