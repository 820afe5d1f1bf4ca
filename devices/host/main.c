/* The runner as a native program, with standard input and output as its UART.
 * SPDX-License-Identifier: Apache-2.0 */
#include <stdio.h>
#include <stdlib.h>

#include "edgernn_runner.h"

static int read_byte(void)
{
    const int byte = getchar();
    if (byte == EOF) {
        exit(0);
    }
    return byte;
}

static void write_byte(uint8_t byte)
{
    putchar(byte);
    if (byte == 0) {
        fflush(stdout);
    }
}

int main(void)
{
    static const edgernn_port port = {read_byte, write_byte, NULL, NULL};
    edgernn_runner_poll(&port);
    return 0;
}
