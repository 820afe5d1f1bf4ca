/* The runner's commands for an updatable export: they take a blob, and put it to use.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_RUNNER_WEIGHTS_H
#define EDGERNN_RUNNER_WEIGHTS_H

#define BLOB_PIECE_BYTES 256

/* Define this as 0 to save the memory. `verify --weights` then cannot be used. */
#ifndef EDGERNN_RUNNER_BLOB_BYTES
#define EDGERNN_RUNNER_BLOB_BYTES MODEL_MACRO(BLOB_BYTES)
#endif

#if defined(EDGERNN_RUNNER_FLASH_PAGE) && EDGERNN_RUNNER_BLOB_BYTES > 0
/* Whole pages, so that erasing them harms nothing else. */
#define BLOB_PAGES ((EDGERNN_RUNNER_BLOB_BYTES - 1) / EDGERNN_RUNNER_FLASH_PAGE + 1)
__attribute__((aligned(EDGERNN_RUNNER_FLASH_PAGE)))
static const uint32_t blob_slot[BLOB_PAGES * EDGERNN_RUNNER_FLASH_PAGE / 4] = {0};
#define STORE_PIECE edgernn_runner_write_flash
#else
static uint32_t blob_slot[EDGERNN_RUNNER_BLOB_BYTES / 4 + 1];
#define STORE_PIECE memcpy
#endif

/* What the firmware itself had chosen, while a session has other weights in use. */
static const void *firmwares_blob;
static int has_borrowed;

static void borrow_model(void)
{
    if (!has_borrowed) {
        firmwares_blob = MODEL(weights_in_use)();
        has_borrowed = 1;
    }
    MODEL(use_weights)(NULL, 0);
}

static void give_model_back(void)
{
    if (has_borrowed) {
        MODEL(use_weights)(firmwares_blob, SIZE_MAX); /* it states a size that once had room */
        has_borrowed = 0;
    }
}

static int store_piece(uint32_t offset, const uint32_t *words, size_t size)
{
    const uint32_t room = EDGERNN_RUNNER_BLOB_BYTES;
    if (offset % 4 || size % 4 || offset > room || size > room - offset) {
        return 0;
    }
    borrow_model();
    STORE_PIECE((void *)(uintptr_t)(blob_slot + offset / 4), words, size);
    return 1;
}

/* Returns the model's status. A size of 0 asks for the built-in weights. */
static uint32_t use_stored(uint32_t size)
{
    const void *volatile slot = blob_slot; /* so that no compiler takes flash for zeros */
    const uint32_t room = EDGERNN_RUNNER_BLOB_BYTES;
    borrow_model();
    return size ? (uint32_t)MODEL(use_weights)(slot, size > room ? room : size) : 0;
}

#endif
