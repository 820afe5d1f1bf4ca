#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

static bool stdio_init_all(void) { return true; }

static int getchar_timeout_us(uint32_t microseconds)
{
    struct pollfd input = {0, POLLIN, 0};
    uint8_t byte;
    return poll(&input, 1, 1 + microseconds / 1000) > 0 && read(0, &byte, 1) == 1 ? byte : -2;
}

static int stdio_put_string(const char *text, int length, bool newline, bool translate)
{
    return newline || translate ? -1 : (int)write(1, text, length);
}
