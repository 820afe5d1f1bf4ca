/* COBS frames that end in a CRC-32, for the runner. SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_FRAMES_H
#define EDGERNN_FRAMES_H

#include <stddef.h>
#include <stdint.h>

#define CRC_SIZE 4
#define CRC_START 0xffffffffu
#define CRC_RESIDUE 0xdebb20e3u /* what is left after any data followed by its own CRC */
#define LONGEST_RUN 254         /* of bytes that are not zero, under one COBS code */

typedef struct {
    size_t size;     /* bytes decoded, counted to one past the buffer's end at most */
    uint8_t run;     /* bytes left under the current code */
    uint8_t started; /* a code has been seen */
    uint8_t zero_follows;
} frame_reader;

typedef enum { FRAME_INCOMPLETE, FRAME_DAMAGED, FRAME_WHOLE } frame_status;

typedef struct {
    void (*write_byte)(uint8_t);
    uint32_t crc;
    uint8_t run_size;
    uint8_t run[LONGEST_RUN];
} frame_writer;

static uint32_t crc_update(uint32_t crc, uint8_t byte)
{
    crc ^= byte;
    for (int bit = 0; bit < 8; bit++) {
        crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320u : 0);
    }
    return crc;
}

/* On FRAME_WHOLE the buffer holds *size bytes, not counting the CRC. The CRC waits for the end of
 * the frame, so that a slow core keeps up with a UART that has no queue. */
static frame_status frame_read(frame_reader *reader, uint8_t byte, uint8_t *buffer,
    size_t capacity, size_t *size)
{
    if (byte == 0) {
        const frame_reader ended = *reader, fresh = {0, 0, 0, 0};
        uint32_t crc = CRC_START;
        *reader = fresh;
        if (!ended.started) {
            return FRAME_INCOMPLETE;
        }
        if (ended.run || ended.size < CRC_SIZE || ended.size > capacity) {
            return FRAME_DAMAGED;
        }
        for (size_t i = 0; i < ended.size; i++) {
            crc = crc_update(crc, buffer[i]);
        }
        *size = ended.size - CRC_SIZE;
        return crc == CRC_RESIDUE ? FRAME_WHOLE : FRAME_DAMAGED;
    }
    if (reader->run || reader->zero_follows) {
        if (reader->size < capacity) {
            buffer[reader->size] = reader->run ? byte : 0;
        }
        reader->size += reader->size <= capacity;
    }
    if (reader->run) {
        reader->run--;
    } else {
        reader->run = (uint8_t)(byte - 1);
        reader->zero_follows = byte != LONGEST_RUN + 1;
        reader->started = 1;
    }
    return FRAME_INCOMPLETE;
}

static void frame_flush_run(frame_writer *writer)
{
    writer->write_byte((uint8_t)(writer->run_size + 1));
    for (int i = 0; i < writer->run_size; i++) {
        writer->write_byte(writer->run[i]);
    }
    writer->run_size = 0;
}

/* The leading zero ends whatever else the line has carried, such as a boot message. */
static void frame_begin(frame_writer *writer, void (*write_byte)(uint8_t))
{
    writer->write_byte = write_byte;
    writer->crc = CRC_START;
    writer->run_size = 0;
    write_byte(0);
}

static void frame_write(frame_writer *writer, const void *data, size_t size)
{
    for (const uint8_t *byte = (const uint8_t *)data; size > 0; size--, byte++) {
        writer->crc = crc_update(writer->crc, *byte);
        if (*byte) {
            writer->run[writer->run_size++] = *byte;
        }
        if (!*byte || writer->run_size == LONGEST_RUN) {
            frame_flush_run(writer);
        }
    }
}

static void frame_end(frame_writer *writer)
{
    const uint32_t crc = ~writer->crc;
    frame_write(writer, &crc, CRC_SIZE);
    frame_flush_run(writer);
    writer->write_byte(0);
}

#endif
