/* Writes the flash of an nRF51 or nRF52, through its NVMC. SPDX-License-Identifier: Apache-2.0 */
#include "board.h"
#include "edgernn_runner.h"

#ifdef EDGERNN_RUNNER_FLASH_PAGE

#define READY REGISTER(0x4001e400)
#define CONFIG REGISTER(0x4001e504)
#define ERASEPAGE REGISTER(0x4001e508)

enum { READ_ONLY, WRITE_ENABLED, ERASE_ENABLED };

static void allow(uint32_t access)
{
    while (!(READY & 1)) {
    }
    CONFIG = access;
}

void edgernn_runner_write_flash(void *address, const uint32_t *words, size_t size)
{
    for (volatile uint32_t *to = (uint32_t *)address; size > 0; size -= 4) {
        if ((uintptr_t)to % EDGERNN_RUNNER_FLASH_PAGE == 0) {
            allow(ERASE_ENABLED);
            ERASEPAGE = (uintptr_t)to;
        }
        allow(WRITE_ENABLED);
        *to++ = *words++;
    }
    allow(READ_ONLY);
}

#endif
