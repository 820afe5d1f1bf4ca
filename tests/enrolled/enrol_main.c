/* Firmware that carries out the orders in input.bin, and prints a line of numbers for each. */
#include "net.h"

#ifdef ON_HOST
#include <stdio.h>
static FILE *input;
#define board_open(name) (input = fopen(name, "rb"), 0)
#define board_read(file, buffer, size) ((void)(file), fread(buffer, 1, size, input))
#define board_print(text) fputs(text, stdout)
#define board_print_number(number) printf("%lu", (unsigned long)(number))
#else
#include "board.h"
#endif

enum { TRY, ENROL, LOAD, FORGET, SPOT, RESET };
enum { MOST_TRIES = 5, CHUNK = 333 };

static net_spotter spotter;
static net_try tries[MOST_TRIES];
static net_word words[NET_LABEL_COUNT], loaded;
static int file;

static void print(uint32_t number)
{
    board_print_number(number);
    board_print(" ");
}

static void on_word(const net_detection *found, void *context)
{
    (void)context;
    print(found->milliseconds), print(found->label), print(found->score);
}

static void feed(uint32_t bytes)
{
    static int16_t chunk[CHUNK];
    while (bytes > 0) {
        const size_t size = board_read(file, chunk, bytes < sizeof chunk ? bytes : sizeof chunk);
        net_spotter_feed(&spotter, chunk, size / 2, on_word, NULL);
        bytes -= size;
    }
}

int main(void)
{
    uint32_t order[3]; /* what to do, a label, and the bytes that follow */
    size_t count = 0;
    file = board_open("input.bin");
    net_spotter_reset(&spotter);
    while (board_read(file, order, sizeof order) == sizeof order) {
        const uint32_t label = order[1];
        if (order[0] == TRY) {
            net_spotter_begin_try(&spotter, &tries[count]);
            feed(order[2]);
            const int status = net_spotter_end_try(&spotter);
            count += status == NET_WORD_OK || label; /* a label keeps even a bad try */
            print(status);
        } else if (order[0] == ENROL) {
            print(net_enroll(tries, count, &words[label]));
            print(net_spotter_use_word(&spotter, label, &words[label]));
            print(net_spotter_find_alike(&spotter, label) + 1);
            for (size_t n = 0; n < MOST_TRIES; n++) {
                print(n < count && tries[n].disagrees);
            }
            for (size_t i = 0; i < sizeof(net_word); i++) {
                print(((const uint8_t *)&words[label])[i]);
            }
            count = 0;
        } else if (order[0] == LOAD && board_read(file, &loaded, order[2]) == sizeof loaded) {
            print(net_spotter_use_word(&spotter, label, &loaded));
        } else if (order[0] == FORGET) {
            print(net_spotter_use_word(&spotter, label, NULL));
        } else if (order[0] == SPOT) {
            feed(order[2]);
        } else if (order[0] == RESET) {
            net_spotter_reset(&spotter);
        }
        board_print("\n");
    }
    return 0;
}
