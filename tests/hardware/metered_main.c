/* Firmware as a user would write it, which prints the ticks of each call and then its stack.
 * Built with -DWITHOUT_MODEL, it is the same less the model. */
#include "board.h"
#include "net.h"

#define SYSTICK ((volatile uint32_t *)0xe000e010)
#define PAINT 0x5a5aa5a5u

extern uint32_t bss_end[];

/* These are the firmware's, with or without the model. */
int16_t chunk[CHUNK_SIZE];
net_output_t outputs[64 * NET_OUTPUT_SIZE];

#if defined(WITHOUT_MODEL)
#define RESET() (void)0
#define CALL() __asm__ volatile("" : : "r"(chunk), "r"(outputs))
#elif NET_HAS_SPOTTER || NET_HAS_ROW_SPOTTER
static net_spotter spotter;
#define RESET() net_spotter_reset(&spotter)
#define CALL() net_spotter_feed(&spotter, chunk, NET_HAS_SPOTTER ? CHUNK_SIZE : 1, NULL, outputs)
#elif NET_HAS_AUDIO
static net_audio audio;
#define RESET() net_audio_reset(&audio)
#if NET_GIVES_SAMPLES
#define CALL() net_audio_process(&audio, chunk, outputs, CHUNK_SIZE)
#else
#define CALL() net_audio_feed(&audio, chunk, CHUNK_SIZE, NULL, outputs)
#endif
#elif NET_STREAMS
static net_state state;
#define RESET() net_reset(&state)
#define CALL() net_step(&state, chunk, outputs)
#else
static net_state state;
static net_scratch scratch;
#define RESET() (void)0
#define CALL() net_run(&state, &scratch, chunk, NET_MAX_STEPS, outputs)
#endif

int main(void)
{
    const int file = board_open("input.bin");
    volatile uint32_t *top, *word;
    uint32_t deepest = 0;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    SYSTICK[1] = 0xffffff;
    SYSTICK[0] = 5;
    RESET();
    while (board_read(file, chunk, sizeof chunk) == sizeof chunk) {
        for (word = bss_end; word < top; word++) {
            *word = PAINT;
        }
        const uint32_t before = SYSTICK[2];
        CALL();
        const uint32_t ticks = (before - SYSTICK[2]) & 0xffffff;
        for (word = bss_end; word < top && *word == PAINT; word++) {
        }
        deepest = 4 * (uint32_t)(top - word) > deepest ? 4 * (uint32_t)(top - word) : deepest;
        board_print_number(ticks);
        board_print("\n");
    }
    board_print_number(deepest);
    return 0;
}
