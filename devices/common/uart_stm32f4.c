/* USART2 of the STM32F4 on PA2 and PA3, which a Nucleo wires to its ST-LINK. The chip stays on the
 * 16 MHz clock that it starts with. SPDX-License-Identifier: Apache-2.0 */
#include "board.h"

#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define GPIOA_MODER REGISTER(0x40020000)
#define GPIOA_AFRL REGISTER(0x40020020)
#define USART2_SR REGISTER(0x40004400)
#define USART2_DR REGISTER(0x40004404)
#define USART2_BRR REGISTER(0x40004408)
#define USART2_CR1 REGISTER(0x4000440c)

enum { GPIOAEN = 1 << 0, USART2EN = 1 << 17 };
enum { ORE = 1 << 3, RXNE = 1 << 5, TXE = 1 << 7 };
enum { RE = 1 << 2, TE = 1 << 3, UE = 1 << 13 };

void uart_start(void)
{
    RCC_AHB1ENR |= GPIOAEN;
    RCC_APB1ENR |= USART2EN;
    (void)RCC_APB1ENR; /* a peripheral needs a few cycles after its clock starts */
    GPIOA_AFRL = (GPIOA_AFRL & ~0xff00u) | 0x7700u; /* alternate function 7 */
    GPIOA_MODER = (GPIOA_MODER & ~0xf0u) | 0xa0u;
    USART2_BRR = (16000000 + BAUD / 2) / BAUD;
    USART2_CR1 = UE | TE | RE;
}

/* Reading the status and then the data also clears an overrun. */
int uart_read_byte(void) { return USART2_SR & (RXNE | ORE) ? (int)(USART2_DR & 255) : -1; }

void uart_write_byte(uint8_t byte)
{
    while (!(USART2_SR & TXE)) {
    }
    USART2_DR = byte;
}
