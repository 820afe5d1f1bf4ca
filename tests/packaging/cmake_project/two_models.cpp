// Reads one sequence of floats from the UART, and writes back what each of two models makes of it.
#include "edgernn_runner.h"
#include "streaming.h"
#include "whole.h"

static const edgernn_port *uart;

template <typename Array> static void receive(Array &array)
{
    for (size_t count = 0; count < sizeof array;) {
        const int byte = uart->read_byte();
        if (byte >= 0) {
            reinterpret_cast<uint8_t *>(array)[count++] = static_cast<uint8_t>(byte);
        }
    }
}

template <typename Array> static void send(const Array &array)
{
    for (size_t i = 0; i < sizeof array; i++) {
        uart->write_byte(reinterpret_cast<const uint8_t *>(array)[i]);
    }
}

// The start-up code calls this as its main loop.
void edgernn_runner_poll(const edgernn_port *port)
{
    static streaming_state stream;
    static whole_state state;
    static whole_scratch scratch;
    streaming_output_t stream_output[STREAMING_OUTPUT_SIZE];
    whole_input_t inputs[WHOLE_MAX_STEPS * WHOLE_INPUT_SIZE];
    whole_output_t outputs[WHOLE_OUTPUT_ROWS * WHOLE_OUTPUT_SIZE];

    uart = port;
    send("ready");
    streaming_reset(&stream);
    for (int step = 0; step < WHOLE_MAX_STEPS; step++) {
        float readings[WHOLE_INPUT_SIZE];
        streaming_input_t input[STREAMING_INPUT_SIZE];
        receive(readings);
        streaming_quantize(readings, input);
        streaming_step(&stream, input, stream_output);
        whole_quantize(readings, inputs + step * WHOLE_INPUT_SIZE);
    }
    whole_run(&state, &scratch, inputs, WHOLE_MAX_STEPS, outputs);
    send(stream_output);
    send(outputs);
}

void edgernn_runner_report_fault(const edgernn_port *, uint32_t) {}
