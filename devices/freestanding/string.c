/* The bytes are volatile, or the compiler would turn each loop into a call of its own function.
 * `used` keeps them for calls that -flto adds late. SPDX-License-Identifier: Apache-2.0 */
#include "string.h"

#include <stdint.h>

__attribute__((used)) void *memmove(void *to, const void *from, size_t size)
{
    volatile uint8_t *const target = to;
    const uint8_t *const source = from;
    const int is_upward = (uintptr_t)to <= (uintptr_t)from;
    for (size_t done = 0; done < size; done++) {
        const size_t place = is_upward ? done : size - 1 - done;
        target[place] = source[place];
    }
    return to;
}

__attribute__((used)) void *memcpy(void *to, const void *from, size_t size)
{
    const uint8_t *source = from;
    for (volatile uint8_t *target = to; size > 0; size--) {
        *target++ = *source++;
    }
    return to;
}

__attribute__((used)) void *memset(void *to, int value, size_t size)
{
    for (volatile uint8_t *target = to; size > 0; size--) {
        *target++ = (uint8_t)value;
    }
    return to;
}

__attribute__((used)) int memcmp(const void *left, const void *right, size_t size)
{
    for (const volatile uint8_t *a = left, *b = right; size > 0; size--, a++, b++) {
        if (*a != *b) {
            return *a - *b;
        }
    }
    return 0;
}
