/* What main.c needs of its board. Here that is QEMU, and the devices are files on the host. */
#ifndef BOARD_H
#define BOARD_H

#include <stddef.h>
#include <stdint.h>

int board_open(const char *name); /* -1 if there is no such file */
size_t board_read(int file, void *buffer, size_t size); /* the bytes that were left, up to `size` */
void board_print(const char *text);
void board_print_number(uint32_t number);

#endif
