/* Calls an export named net as a script tells it to, and writes down what it answers.
 * On an emulated core the two files are reached through semihosting. There it ends
 * with 97 if a stack protector trips, 98 if the stack outgrew NET_STACK_BYTES, and 99 at a fault. */
#include "net.h"

#if defined(__thumb__) || defined(__riscv)
static uint32_t script, answers;

#ifdef __thumb__
#define OPERATION "r0"
#define ARGUMENTS "r1"
#define SEMIHOST "bkpt 0xab"
#define READ_STACK_POINTER "mov %0, sp"
#else
#define OPERATION "a0"
#define ARGUMENTS "a1"
#define SEMIHOST /* three whole words, within one page */ \
    ".balign 16\n.option push\n.option norvc\nslli x0, x0, 31\nebreak\nsrai x0, x0, 7\n.option pop"
#define READ_STACK_POINTER "mv %0, sp"
#endif

static uint32_t semihost(uint32_t operation, uint32_t a, uint32_t b, uint32_t c)
{
    const uint32_t arguments[] = {a, b, c};
    register uint32_t first __asm__(OPERATION) = operation;
    register const uint32_t *second __asm__(ARGUMENTS) = arguments;
    __asm__ volatile(SEMIHOST : "+r"(first) : "r"(second) : "memory");
    return first;
}

static void get(void *to, size_t size) { semihost(6, script, (uint32_t)to, size); }
static void put(const void *from, size_t size) { semihost(5, answers, (uint32_t)from, size); }
static void leave(uint32_t status) { semihost(0x20, 0x20026, status, 0); }
__attribute__((used, aligned(4))) void fault(void) { leave(99); }
int main(void);

uint32_t __stack_chk_guard __attribute__((used)) = 0x600dcafe;
__attribute__((used)) void __stack_chk_fail(void) { leave(97); }

/* Paints below the caller's frame, and later finds how much of the paint is gone. */
#define PAINTED_WORDS 4096
#define PAINT 0xc5c5c5c5u
#define PAINT_STACK()                                            \
    volatile uint32_t *frame;                                    \
    __asm__ volatile(READ_STACK_POINTER : "=r"(frame) : : "memory"); \
    for (int word = 1; word <= PAINTED_WORDS; word++) {          \
        frame[-word] = PAINT;                                    \
    }
#define CHECK_STACK()                                                     \
    for (int word = NET_STACK_BYTES / 4 + 1; word <= PAINTED_WORDS; word++) { \
        if (frame[-word] != PAINT) {                                      \
            leave(98);                                                    \
        }                                                                 \
    }

__attribute__((used)) void start(void)
{
#if defined(__ARM_FP) || defined(__ARM_FEATURE_MVE)
    *(volatile uint32_t *)0xe000ed88 |= 0xfu << 20; /* enables the FPU and Helium */
#endif
    script = semihost(1, (uint32_t)"script", 1, 6);
    answers = semihost(1, (uint32_t)"answers", 5, 7);
    leave((uint32_t)main());
}

#ifdef __riscv
#define TEXT_OF(macro) TEXT(macro)
#define TEXT(words) #words
/* Sets the stack, gp, the address of traps (mtvec), and the FPU's bit in mstatus. */
__attribute__((naked, section(".vectors"), used)) static void reset(void)
{
    __asm__("li sp, " TEXT_OF(STACK_TOP) "\n"
            ".option push\n.option norelax\nlla gp, __global_pointer$\n.option pop\n"
            "lla t0, fault\n  .insn i 0x73, 1, x0, t0, 0x305\n"
            "li t0, 0x2000\n  .insn i 0x73, 2, x0, t0, 0x300\n"
            "tail start");
}
#else
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*handlers[6])(void);
} vectors = {STACK_TOP, {start, fault, fault, fault, fault, fault}};
#endif
#else
#include <stdio.h>
#include <stdlib.h>

#define PAINT_STACK()
#define CHECK_STACK()

static void get(void *to, size_t size) { size = fread(to, 1, size, stdin); }
static void put(const void *from, size_t size) { fwrite(from, 1, size, stdout); }
#endif

/* At the least alignment that the type allows, and with nothing after it to hide an overrun. */
#define BUFFER(type, name, count)                                                              \
    static __attribute__((aligned(8))) char name##_bytes[__alignof__(type) + sizeof(type[count])]; \
    type *const name = (type *)(void *)(name##_bytes + __alignof__(type))

enum { STOP, RESET, STEP, SKIP_HEAD, RUN, QUANTIZE, DEQUANTIZE, FEED, QUANTIZE_INT32 };
enum { SELF_TEST = QUANTIZE_INT32 + 1, FLIP, USE_WEIGHTS };

#ifdef NET_BLOB_BYTES
/* Takes a blob that starts so many bytes past a whole word. */
static int32_t use_weights(size_t size, size_t misalignment)
{
#ifdef STACK_TOP
    static uint32_t words[NET_BLOB_BYTES / 4 + 1];
    char *const blob = (char *)words;
#else /* with nothing after it to hide an overrun */
    static char *blob;
    free(blob);
    blob = (char *)malloc(size + misalignment);
#endif
    get(blob + misalignment, size);
    return (int32_t)net_use_weights(blob + misalignment, size);
}
#endif

#if NET_HAS_SPOTTER
static void put_detection(const net_detection *detection, void *context)
{
    *(net_detection *)context = *detection;
}
#endif

int main(void)
{
    BUFFER(net_state, first, 1);
    BUFFER(net_state, second, 1);
    BUFFER(net_input_t, input, NET_INPUT_SIZE * ROWS);
    BUFFER(net_output_t, output, NET_OUTPUT_SIZE * ROWS);
    static net_scratch scratch;
    static float values[NET_INPUT_SIZE > NET_OUTPUT_SIZE ? NET_INPUT_SIZE : NET_OUTPUT_SIZE];
#if NET_HAS_SPOTTER
    BUFFER(int16_t, samples, 1000);
    static net_spotter spotter;
#endif
    PAINT_STACK()
    for (;;) {
        struct {
            uint32_t command, argument, size;
        } order = {STOP, 0, 0};
        get(&order, sizeof order);
        net_state *const state = order.argument ? second : first;
        /* The last rows, so that a sanitizer sees any access beyond them. */
        net_input_t *const row = input + NET_INPUT_SIZE * (ROWS - 1);
        net_output_t *const result = output + NET_OUTPUT_SIZE * (ROWS - 1);
        int32_t status;
        switch (order.command) {
        case RESET:
            net_reset(state);
#if NET_HAS_SPOTTER
            net_spotter_reset(&spotter);
#endif
            break;
#if NET_STREAMS
        case STEP:
        case SKIP_HEAD:
            get(row, order.size);
            net_step(state, row, order.command == STEP ? result : NULL);
            put(result, sizeof *result * NET_OUTPUT_SIZE);
            put(state, sizeof *state);
            break;
#endif
        case RUN:
            get(input, order.size);
            status = net_run(first, &scratch, input, order.argument, output);
            put(&status, sizeof status);
            put(output, sizeof *output * NET_OUTPUT_SIZE * ROWS);
            break;
        case QUANTIZE:
            get(values, order.size);
            status = net_quantize(values, row);
            put(&status, sizeof status);
            put(row, sizeof *row * NET_INPUT_SIZE);
            break;
        case QUANTIZE_INT32: {
            static int32_t readings[NET_INPUT_SIZE];
            get(readings, order.size);
            status = net_quantize_int32(readings, row);
            put(&status, sizeof status);
            put(row, sizeof *row * NET_INPUT_SIZE);
            break;
        }
        case DEQUANTIZE:
            get(result, order.size);
            net_dequantize(result, values);
            put(values, sizeof *values * NET_OUTPUT_SIZE);
            break;
#if NET_HAS_SPOTTER
        case FEED: {
            net_detection last = {0, 0, 0};
            int16_t *const chunk = samples + 1000 - order.size / 2;
            get(chunk, order.size);
            status = (int32_t)net_spotter_feed(&spotter, chunk, order.size / 2, put_detection, &last);
            put(&status, sizeof status);
            put(&last, sizeof last);
            put(spotter.features, sizeof spotter.features);
            put(spotter.scores, sizeof spotter.scores);
            break;
        }
#endif
        case SELF_TEST: {
            static net_test_memory memory;
            status = net_self_test(&memory);
            put(&status, sizeof status);
            break;
        }
        case FLIP: { /* bits of the byte at an address, on a core whose flash is RAM */
            uint8_t bits = 0;
            get(&bits, 1);
            *(volatile uint8_t *)(uintptr_t)order.argument ^= bits;
            break;
        }
#ifdef NET_BLOB_BYTES
        case USE_WEIGHTS: {
            status = use_weights(order.size, order.argument);
            const uint32_t id = net_weights_id();
            put(&status, sizeof status);
            put(&id, sizeof id);
            break;
        }
#endif
        default:
            CHECK_STACK()
            return order.command != STOP;
        }
    }
}
