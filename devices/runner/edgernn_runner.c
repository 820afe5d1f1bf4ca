/* The device's end of the serial protocol, for little-endian cores. edgernn's docs/protocol.md
 * gives the bytes. SPDX-License-Identifier: Apache-2.0 */
#include "edgernn_runner.h"

#include <string.h>

#include "edgernn_frames.h"
#include "edgernn_runner_model.h" /* MODEL(step) is NAME_step, and MODEL_MACRO likewise */
#ifdef MODEL_IS_UPDATABLE
#include "edgernn_runner_weights.h"
#endif

#define PROTOCOL_VERSION 1
#define REPLY 0x80

enum { HELLO = 1, RESET, STEP, RUN, FEED, QUANTIZE, DEQUANTIZE, FEED_ROW };
enum { STORE_WEIGHTS = 9, USE_WEIGHTS, NEXT_MODEL, QUANTIZE_INT32, LAST_COST, FEED_AUDIO };
enum { DONE, DAMAGED, NO_SESSION, BAD_REQUEST, FAULT };
enum { SKIP_HEAD = 1, MEASURE_STACK = 2, GIVE_BACK = 4 };

#if defined(MODEL_GIVES_SAMPLES) || defined(MODEL_GIVES_ANSWERS)
#define HAS_AUDIO
#endif

#if MODEL_MACRO(STREAMS)
#define INPUT_ROWS 1
#define OUTPUT_ROWS 1
#else
#define INPUT_ROWS MODEL_MACRO(INPUT_ROWS)
#define OUTPUT_ROWS MODEL_MACRO(OUTPUT_ROWS)
#endif

#ifndef MODEL_ROW_SIZE /* a spotter's row is then the network's step */
#define MODEL_ROW_SIZE MODEL_MACRO(INPUT_SIZE)
#define MODEL_ROWS_PER_STEP 1
#endif

typedef struct {
    uint16_t number;
    uint8_t command;
    uint8_t detail; /* a request's flags, or a reply's status */
} header;

static struct {
    header head;
    union {
        MODEL(input_t) step[MODEL_MACRO(INPUT_SIZE)];
        struct {
            uint32_t steps;
            MODEL(input_t) inputs[INPUT_ROWS * MODEL_MACRO(INPUT_SIZE)];
        } run;
        float values[MODEL_MACRO(INPUT_SIZE)];
        int32_t readings[MODEL_MACRO(INPUT_SIZE)];
        MODEL(output_t) output[MODEL_MACRO(OUTPUT_SIZE)];
#if MODEL_MACRO(HAS_SPOTTER) || defined(HAS_AUDIO)
        int16_t samples[MODEL_MACRO(HOP)]; /* so a request completes one frame at most */
#endif
#if MODEL_MACRO(HAS_ROW_SPOTTER)
        MODEL(input_t) rows[MODEL_ROWS_PER_STEP * MODEL_ROW_SIZE];
#endif
#ifdef MODEL_IS_UPDATABLE
        struct {
            uint32_t place; /* an offset to store at, or the size to use */
            uint32_t words[BLOB_PIECE_BYTES / 4];
        } blob;
#endif
    } body;
    uint8_t room_for_crc[CRC_SIZE];
} request;

/* The last request carried out. If it comes again its reply was lost, so only that is repeated. */
static header answered;
static int in_session;
static struct {
    uint32_t ticks, stack_bytes;
} cost;
static MODEL(output_t) outputs[OUTPUT_ROWS * MODEL_MACRO(OUTPUT_SIZE)];
static union {
    struct {
        int32_t clipped;
        MODEL(input_t) input[MODEL_MACRO(INPUT_SIZE)];
    } quantized;
    float values[MODEL_MACRO(OUTPUT_SIZE)];
} converted;
#ifdef MODEL_ARGMAXES
static int32_t indices[MODEL_ARGMAX_COUNT];
#endif
#ifdef MODEL_IS_UPDATABLE
static uint32_t weights_status;
#endif

#if MODEL_MACRO(HAS_SPOTTER)
static MODEL(spotter) spotter;
static MODEL(detection) detection; /* a score of 0 means none */
static MODEL(state) *const state = &spotter.state;

static void keep_detection(const MODEL(detection) *found, void *context)
{
    *(MODEL(detection) *)context = *found;
}
#else
static MODEL(state) model_memory;
static MODEL(state) *const state = &model_memory;
#endif

#if MODEL_MACRO(HAS_ROW_SPOTTER)
static MODEL(spotter) row_spotter;
#endif

#ifdef HAS_AUDIO
static MODEL(audio) audio;
#endif
#ifdef MODEL_GIVES_SAMPLES
static int16_t processed[MODEL_MACRO(HOP)];
#endif
#ifdef MODEL_GIVES_ANSWERS
static uint32_t answers;
#endif

static uint32_t nothing(void) { return 0; }

/* Times `call`, less what reading the timer costs. */
#define MEASURED(port, call)                                                         \
    do {                                                                             \
        const int stack = (port)->stack_used && request.head.detail & MEASURE_STACK; \
        uint32_t (*const stack_used)(void) = stack ? (port)->stack_used : nothing;   \
        uint32_t (*const lap)(void) = (port)->lap ? (port)->lap : nothing;           \
        stack_used();                                                                \
        lap();                                                                       \
        const uint32_t overhead = lap();                                             \
        call;                                                                        \
        const uint32_t ticks = lap();                                                \
        cost.stack_bytes = stack_used();                                             \
        cost.ticks = ticks > overhead ? ticks - overhead : 0;                        \
    } while (0)

static uint8_t carry_out(const edgernn_port *port, size_t size)
{
    switch (request.head.command) {
    case HELLO:
        return DONE;
    case RESET:
#if MODEL_MACRO(HAS_SPOTTER)
        MODEL(spotter_reset)(&spotter);
#else
        MODEL(reset)(state);
#endif
#if MODEL_MACRO(HAS_ROW_SPOTTER)
        MODEL(spotter_reset)(&row_spotter);
#endif
#ifdef HAS_AUDIO
        MODEL(audio_reset)(&audio);
#endif
        return DONE;
#if MODEL_MACRO(STREAMS)
    case STEP: {
        MODEL(output_t) *const output = request.head.detail & SKIP_HEAD ? NULL : outputs;
        if (size != sizeof request.body.step) {
            return BAD_REQUEST;
        }
        MEASURED(port, MODEL(step)(state, request.body.step, output));
        return DONE;
    }
#else
    case RUN: {
        static MODEL(scratch) scratch;
        int refused;
        if (size < sizeof request.body.run.steps) {
            return BAD_REQUEST;
        }
        MEASURED(port, refused = MODEL(run)(state, &scratch, request.body.run.inputs,
                           request.body.run.steps, outputs));
        return refused ? BAD_REQUEST : DONE;
    }
#endif
#if MODEL_MACRO(HAS_SPOTTER)
    case FEED:
        if (size % 2 || size > sizeof request.body.samples) {
            return BAD_REQUEST;
        }
        memset(&detection, 0, sizeof detection);
        MEASURED(port, MODEL(spotter_feed)(&spotter, request.body.samples, size / 2,
                           keep_detection, &detection));
        return DONE;
#endif
#if MODEL_MACRO(HAS_ROW_SPOTTER)
    case FEED_ROW: {
        const size_t row_bytes = sizeof request.body.rows / MODEL_ROWS_PER_STEP;
        const size_t count = size / row_bytes;
        if (!count || count > MODEL_ROWS_PER_STEP || size % row_bytes) {
            return BAD_REQUEST;
        }
        MEASURED(port, MODEL(spotter_feed)(&row_spotter, request.body.rows, count, NULL, NULL));
        return DONE;
    }
#endif
#ifdef HAS_AUDIO
    case FEED_AUDIO:
        if (size % 2 || size > sizeof request.body.samples) {
            return BAD_REQUEST;
        }
#ifdef MODEL_GIVES_SAMPLES
        memset(processed, 0, sizeof processed);
        MEASURED(port, MODEL(audio_process)(&audio, request.body.samples, processed, size / 2));
#else
        MEASURED(port, answers = (uint32_t)MODEL(audio_feed)(&audio, request.body.samples, size / 2,
                           NULL, NULL));
#endif
        return DONE;
#endif
    case QUANTIZE:
        if (size != sizeof request.body.values) {
            return BAD_REQUEST;
        }
        MEASURED(port, converted.quantized.clipped =
                           MODEL(quantize)(request.body.values, converted.quantized.input));
        return DONE;
#ifdef MODEL_HAS_QUANTIZE_INT32
    case QUANTIZE_INT32:
        if (size != sizeof request.body.readings) {
            return BAD_REQUEST;
        }
        MEASURED(port, converted.quantized.clipped =
                           MODEL(quantize_int32)(request.body.readings, converted.quantized.input));
        return DONE;
#endif
    case LAST_COST:
        return DONE;
    case DEQUANTIZE:
        if (size != sizeof request.body.output) {
            return BAD_REQUEST;
        }
        MEASURED(port, MODEL(dequantize)(request.body.output, converted.values));
#ifdef MODEL_ARGMAXES
        {
            const int32_t found[] = {MODEL_ARGMAXES(request.body.output)};
            memcpy(indices, found, sizeof indices);
        }
#endif
        return DONE;
#ifdef MODEL_IS_UPDATABLE
    case STORE_WEIGHTS:
        if (size < 4 || size > sizeof request.body.blob ||
            !store_piece(request.body.blob.place, request.body.blob.words, size - 4)) {
            return BAD_REQUEST;
        }
        return DONE;
    case USE_WEIGHTS:
        if (size != 4) {
            return BAD_REQUEST;
        }
        weights_status = use_stored(request.body.blob.place);
        if (request.head.detail & GIVE_BACK) {
            give_model_back();
        }
        return DONE;
#endif
#ifdef EDGERNN_RUNNER_IS_SHARED
    case NEXT_MODEL:
        return DONE;
#endif
    default:
        return BAD_REQUEST;
    }
}

static void reply(const edgernn_port *port, header head, const uint32_t *fault_address)
{
    static const uint8_t version = PROTOCOL_VERSION;
    const uint8_t command = head.detail == DONE ? head.command : 0;
    frame_writer writer;
    head.command |= REPLY;
    frame_begin(&writer, port->write_byte);
    frame_write(&writer, &head, sizeof head);
    if (fault_address) {
        frame_write(&writer, fault_address, sizeof *fault_address);
    }
    if (command == HELLO) {
        frame_write(&writer, &version, 1);
        frame_write(&writer, MODEL_MACRO(FINGERPRINT), sizeof MODEL_MACRO(FINGERPRINT) - 1);
    }
    if (command == STEP || command == RUN || command == FEED) {
        frame_write(&writer, &cost, sizeof cost);
        frame_write(&writer, state, sizeof *state);
    }
    if (command == STEP || command == RUN) {
        frame_write(&writer, outputs, sizeof outputs);
    }
    if (command == LAST_COST) {
        frame_write(&writer, &cost, sizeof cost);
    }
    if (command == QUANTIZE || command == QUANTIZE_INT32) {
        frame_write(&writer, &converted.quantized.clipped, sizeof converted.quantized.clipped);
        frame_write(&writer, converted.quantized.input, sizeof converted.quantized.input);
    }
    if (command == DEQUANTIZE) {
        frame_write(&writer, converted.values, sizeof converted.values);
#ifdef MODEL_ARGMAXES
        frame_write(&writer, indices, sizeof indices);
#endif
    }
#if MODEL_MACRO(HAS_SPOTTER)
    if (command == FEED) {
        frame_write(&writer, spotter.features, sizeof spotter.features);
        frame_write(&writer, spotter.scores, sizeof spotter.scores);
        frame_write(&writer, &detection, sizeof detection);
    }
#endif
#if MODEL_MACRO(HAS_ROW_SPOTTER)
    if (command == FEED_ROW) {
        frame_write(&writer, &cost, sizeof cost);
        frame_write(&writer, &row_spotter.latest, sizeof row_spotter.latest);
        frame_write(&writer, row_spotter.scores, sizeof row_spotter.scores);
    }
#endif
#ifdef HAS_AUDIO
    if (command == FEED_AUDIO) {
        frame_write(&writer, &cost, sizeof cost);
        frame_write(&writer, audio.features, sizeof audio.features);
#ifdef MODEL_GIVES_SAMPLES
        frame_write(&writer, processed, sizeof processed);
#else
        frame_write(&writer, &answers, sizeof answers);
        frame_write(&writer, audio.output, sizeof audio.output);
#endif
    }
#endif
#ifdef MODEL_IS_UPDATABLE
    if (command == USE_WEIGHTS) {
        const uint32_t words[] = {weights_status, MODEL(weights_id)(), EDGERNN_RUNNER_BLOB_BYTES};
        frame_write(&writer, words, sizeof words);
        frame_write(&writer, MODEL(kernel_name)(), 8);
    }
#endif
    frame_end(&writer);
}

static void answer(const edgernn_port *port, size_t size)
{
    header head = request.head;
    const int is_hello = head.command == HELLO;
    if (!is_hello && !in_session) {
        head.detail = NO_SESSION; /* the device has restarted, so its state is not the host's */
    } else if (is_hello || head.number == (uint16_t)(answered.number + 1)) {
        head.detail = carry_out(port, size - sizeof head);
        answered = head;
        in_session = 1;
    } else if (head.number == answered.number) {
        head = answered;
    } else {
        head.detail = NO_SESSION;
    }
    reply(port, head, NULL);
}

/* Returns whether the host has asked for the next model. */
static int poll_port(const edgernn_port *port)
{
    static frame_reader reader;
    for (int byte; (byte = port->read_byte()) >= 0;) {
        size_t size = 0;
        const frame_status status =
            frame_read(&reader, (uint8_t)byte, (uint8_t *)&request, sizeof request, &size);
        if (status == FRAME_INCOMPLETE) {
            continue;
        }
        if (status == FRAME_DAMAGED || size < sizeof request.head) {
            static const header damaged = {0, 0, DAMAGED};
            reply(port, damaged, NULL);
        } else if (!(request.head.command & REPLY)) { /* a line that echoes must not start a loop */
            answer(port, size);
        }
        if (in_session && answered.command == NEXT_MODEL && answered.detail == DONE) {
            in_session = 0;
            return 1;
        }
    }
    return 0;
}

#ifdef EDGERNN_RUNNER_IS_SHARED
#define REPORT_FAULT MODEL(runner_report_fault)

int MODEL(runner_poll)(const edgernn_port *port)
{
    return poll_port(port);
}
#else
#define REPORT_FAULT edgernn_runner_report_fault

void edgernn_runner_poll(const edgernn_port *port)
{
    poll_port(port);
}
#endif

void REPORT_FAULT(const edgernn_port *port, uint32_t address)
{
    static const header fault = {0, 0, FAULT};
    reply(port, fault, &address);
}
