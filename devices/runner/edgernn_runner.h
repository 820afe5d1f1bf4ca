/* The device's end of `edgernn verify`. SPDX-License-Identifier: Apache-2.0
 *
 * To test a model inside any firmware, compile edgernn_runner.c with it and call
 * edgernn_runner_poll from the main loop. */
#ifndef EDGERNN_RUNNER_H
#define EDGERNN_RUNNER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    int (*read_byte)(void);           /* the next byte received, or -1 if there is none yet */
    void (*write_byte)(uint8_t byte); /* may wait until there is room */
    /* For `edgernn bench`; either may be NULL. Each covers the time since its last call. */
    uint32_t (*lap)(void);        /* timer ticks */
    uint32_t (*stack_used)(void); /* the most bytes below the caller's frame */
} edgernn_port;

/* Takes the bytes that have arrived, and answers each whole request among them. */
void edgernn_runner_poll(const edgernn_port *port);

/* For a fault handler: tells the host where the processor faulted. */
void edgernn_runner_report_fault(const edgernn_port *port, uint32_t address);

/* For firmware with several models. Each export's NAME_runner.h declares one of these, which is as
 * edgernn_runner_poll, but returns 1 once the host asks for the next model. */
typedef int edgernn_model_runner(const edgernn_port *port);

/* Call this in place of edgernn_runner_poll, from one place. `verify` finds its model. */
static inline void edgernn_runner_poll_several(const edgernn_port *port,
    edgernn_model_runner *const runners[], size_t count)
{
    static size_t current;
    while (runners[current](port)) {
        current = current + 1 < count ? current + 1 : 0;
    }
}

/* For an updatable export, the runner keeps a blob in RAM. To keep it in flash, define
 * EDGERNN_RUNNER_FLASH_PAGE as a page's bytes, and supply this. It writes `size` bytes, and must
 * erase each page as it comes to the page's start. */
void edgernn_runner_write_flash(void *address, const uint32_t *words, size_t size);

#ifdef __cplusplus
}
#endif

#endif
