/* Test firmware with several models. MODELS is defined as EACH(first) EACH(second) and so on.
 * SPDX-License-Identifier: Apache-2.0 */
#include "edgernn_runner.h"

#define EACH(name) \
    edgernn_model_runner name##_runner_poll; \
    void name##_runner_report_fault(const edgernn_port *port, uint32_t address);
MODELS
#undef EACH

void edgernn_runner_poll(const edgernn_port *port)
{
#define EACH(name) name##_runner_poll,
    static edgernn_model_runner *const runners[] = {MODELS};
#undef EACH
    edgernn_runner_poll_several(port, runners, sizeof runners / sizeof *runners);
}

void edgernn_runner_report_fault(const edgernn_port *port, uint32_t address)
{
#define EACH(name) name##_runner_report_fault,
    static void (*const reporters[])(const edgernn_port *, uint32_t) = {MODELS};
#undef EACH
    reporters[0](port, address);
}
