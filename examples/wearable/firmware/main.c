/* A wearable that names what its wearer does, and counts the active time. It has no floating point. */
#include "board.h"
#include "motion.h"

#define RATE_HZ 50

typedef struct {
    int16_t acc[3], gyro[3];
} imu_sample;

/* An update's weights are used where they lie. On a real device, this is a page of flash. */
static uint32_t update[MOTION_BLOB_BYTES / sizeof(uint32_t)];

static union {
    motion_test_memory test; /* needed only at start-up */
    motion_spotter spotter;
} memory;

static void take_any_update(void)
{
    const int file = board_open("update.weights");
    if (file >= 0) {
        /* A real device would check the update's signature here. */
        const size_t size = board_read(file, update, sizeof update);
        const int is_taken = motion_use_weights(update, size) == MOTION_WEIGHTS_ACCEPTED;
        board_print(is_taken ? "Using the update.\n" : "The update is bad, so it is not used.\n");
    }
}

static void on_event(const motion_detection *event, void *context)
{
    (void)context;
    if (event->is_open) {
        board_print(motion_labels[event->label]);
        board_print(" from row ");
        board_print_number(event->row);
        board_print("\n");
    }
}

static int is_active(const motion_detection *latest)
{
    return latest->is_open && latest->label != MOTION_LABEL_sitting && latest->label != MOTION_LABEL_standing;
}

int main(void)
{
    if (motion_self_test(&memory.test)) {
        board_print("The self-test failed.\n");
        return 1;
    }
    take_any_update();
    motion_spotter_reset(&memory.spotter);

    const int imu = board_open("imu.bin");
    uint32_t active_rows = 0;
    for (imu_sample sample; board_read(imu, &sample, sizeof sample) == sizeof sample;) {
        const motion_input_t row[MOTION_INPUT_SIZE] = { /* the counts go in as they are */
            [MOTION_COLUMN_ACC_X] = sample.acc[0],   [MOTION_COLUMN_ACC_Y] = sample.acc[1],
            [MOTION_COLUMN_ACC_Z] = sample.acc[2],   [MOTION_COLUMN_GYRO_X] = sample.gyro[0],
            [MOTION_COLUMN_GYRO_Y] = sample.gyro[1], [MOTION_COLUMN_GYRO_Z] = sample.gyro[2],
        };
        motion_spotter_feed(&memory.spotter, row, 1, on_event, NULL);
        active_rows += is_active(&memory.spotter.latest);
    }
    board_print("Active for ");
    board_print_number(active_rows / RATE_HZ);
    board_print(" s.\n");
    return 0;
}
