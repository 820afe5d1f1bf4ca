/* The device's end of `edgernn verify`. SPDX-License-Identifier: Apache-2.0
 *
 * To test a model inside any firmware, compile edgernn_runner.c with it and call
 * edgernn_runner_poll from the main loop. */
#ifndef EDGERNN_RUNNER_H
#define EDGERNN_RUNNER_H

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

#ifdef __cplusplus
}
#endif

#endif
