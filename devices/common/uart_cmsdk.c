/* Arm's CMSDK UART, at UART_BASE, on a bus of UART_HZ. SPDX-License-Identifier: Apache-2.0 */
#include "board.h"

#define DATA REGISTER(UART_BASE + 0x00)
#define STATE REGISTER(UART_BASE + 0x04)
#define CONTROL REGISTER(UART_BASE + 0x08)
#define BAUD_DIVIDER REGISTER(UART_BASE + 0x10)

enum { TX_FULL = 1, RX_FULL = 2 };

void uart_start(void)
{
    BAUD_DIVIDER = UART_HZ / BAUD;
    CONTROL = 3; /* transmit and receive */
    (void)DATA;  /* QEMU delivers nothing until this has been read once */
}

int uart_read_byte(void) { return STATE & RX_FULL ? (int)(DATA & 255) : -1; }

void uart_write_byte(uint8_t byte)
{
    while (STATE & TX_FULL) {
    }
    DATA = byte;
}
