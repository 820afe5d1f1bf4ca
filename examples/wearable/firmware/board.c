/* Start-up for QEMU's mps2-an386, with input and output through Arm's semihosting. */
#include "board.h"

enum { SYS_OPEN = 1, SYS_WRITE0 = 4, SYS_READ = 6, SYS_EXIT = 0x18 };
enum { READ_BINARY = 1, EXIT_OK = 0x20026, EXIT_FAILED = 0x20023 };

extern uint32_t data_load[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
int main(void);

static int32_t ask_host(int32_t operation, const void *argument)
{
    register int32_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

int board_open(const char *name)
{
    uintptr_t arguments[] = {(uintptr_t)name, READ_BINARY, 0};
    while (((const volatile char *)name)[arguments[2]]) {
        arguments[2]++;
    }
    return ask_host(SYS_OPEN, arguments);
}

size_t board_read(int file, void *buffer, size_t size)
{
    const uintptr_t arguments[] = {(uintptr_t)file, (uintptr_t)buffer, size};
    return size - (size_t)ask_host(SYS_READ, arguments); /* the host says how many it lacked */
}

void board_print(const char *text) { ask_host(SYS_WRITE0, text); }

void board_print_number(uint32_t number)
{
    static const uint32_t powers[] = {1000000000, 100000000, 10000000, 1000000, 100000,
                                      10000,      1000,      100,      10,      1};
    char text[11], *end = text;
    for (size_t place = 0; place < 10; place++) { /* with no division, which an M0 lacks */
        for (*end = '0'; number >= powers[place]; number -= powers[place]) {
            ++*end;
        }
        end += end > text || *end > '0' || place == 9;
    }
    *end = 0;
    board_print(text);
}

static void fail(void) { ask_host(SYS_EXIT, (const void *)EXIT_FAILED); }

void reset_handler(void)
{
    for (volatile uint32_t *to = data_start, *from = data_load; to < data_end;) {
        *to++ = *from++;
    }
    for (volatile uint32_t *to = bss_start; to < bss_end;) {
        *to++ = 0;
    }
    ask_host(SYS_EXIT, (const void *)(main() ? EXIT_FAILED : EXIT_OK));
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {stack_top, reset_handler, fail, fail};
