/* UART0 of the nRF51 and nRF52, on TX_PIN and RX_PIN of port 0.
 * SPDX-License-Identifier: Apache-2.0 */
#include "board.h"

#define TASKS_HFCLKSTART REGISTER(0x40000000)
#define EVENTS_HFCLKSTARTED REGISTER(0x40000100)
#define GPIO_OUTSET REGISTER(0x50000508)
#define GPIO_PIN_CNF(pin) REGISTER(0x50000700 + 4 * (pin))

#define UART0(offset) REGISTER(0x40002000 + (offset))
#define TASKS_STARTRX UART0(0x000)
#define TASKS_STARTTX UART0(0x008)
#define EVENTS_RXDRDY UART0(0x108)
#define EVENTS_TXDRDY UART0(0x11c)
#define ENABLE UART0(0x500)
#define PSELTXD UART0(0x50c)
#define PSELRXD UART0(0x514)
#define RXD UART0(0x518)
#define TXD UART0(0x51c)
#define BAUDRATE UART0(0x524)

void uart_start(void)
{
    TASKS_HFCLKSTART = 1; /* the internal oscillator is too loose for a UART */
    for (int wait = 0; wait < 100000 && !EVENTS_HFCLKSTARTED; wait++) {
    }
    GPIO_OUTSET = 1u << TX_PIN;
    GPIO_PIN_CNF(TX_PIN) = 3;      /* output, input buffer off */
    GPIO_PIN_CNF(RX_PIN) = 3 << 2; /* input, pulled up */
    PSELTXD = TX_PIN;
    PSELRXD = RX_PIN;
    /* A 32-bit fraction of 16 MHz, of which the top 20 bits count: 0x01d7e000 for 115200. */
    BAUDRATE = (uint32_t)((((uint64_t)BAUD << 32) / 16000000 + 0x800) & 0xfffff000);
    ENABLE = 4;
    TASKS_STARTTX = 1;
    TASKS_STARTRX = 1;
}

int uart_read_byte(void)
{
    if (!EVENTS_RXDRDY) {
        return -1;
    }
    EVENTS_RXDRDY = 0; /* first, because reading RXD raises the event for the next byte queued */
    return (int)(RXD & 255);
}

void uart_write_byte(uint8_t byte)
{
    EVENTS_TXDRDY = 0;
    TXD = byte;
    while (!EVENTS_TXDRDY) {
    }
}
