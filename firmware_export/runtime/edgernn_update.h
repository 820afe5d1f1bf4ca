/* edgernn runtime: checks a blob of weights before anything computes with it. edgernn's
 * docs/updates.md gives the bytes. SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_UPDATE_H
#define EDGERNN_UPDATE_H

#include "edgernn_checksum.h"

#define EDGERNN_BLOB_MAGIC 0x574e5245u /* "ERNW" on a little-endian core */
#define EDGERNN_BLOB_VERSION 1

typedef struct {
    uint32_t magic, version, size;
    char fingerprint[16];
} edgernn_blob_header;

typedef struct {
    char kernel[8];
    uint32_t size;
} edgernn_section_header;

/* `count` words of a section, `stride` apart, which must lie within limits. */
typedef struct {
    int32_t first, stride, count, low, high;
} edgernn_word_check;

/* What the firmware's code was made for. */
typedef struct {
    char fingerprint[20], kernel[12]; /* padded with zeros */
    uint32_t section_size, check_count;
    const edgernn_word_check *checks;
} edgernn_shape;

/* The model's header has the same numbers under its own names. */
enum {
    EDGERNN_ACCEPTED,
    EDGERNN_BAD_ADDRESS,
    EDGERNN_BAD_FORMAT,
    EDGERNN_BAD_SIZE,
    EDGERNN_BAD_CHECKSUM,
    EDGERNN_OTHER_SHAPE,
    EDGERNN_OTHER_CORE,
    EDGERNN_OUT_OF_RANGE
};

static int edgernn_is_same_text(const char *a, const char *b, size_t size)
{
    while (size > 0 && *a++ == *b++) {
        size--;
    }
    return size == 0;
}

static int edgernn_blob_is_intact(const void *blob, size_t size)
{
    const size_t end = size - 4;
    return edgernn_checksum(0, blob, end, 1) == (uint32_t)edgernn_word((const int8_t *)blob + end);
}

static int edgernn_is_in_range(const int8_t *section, const edgernn_shape *shape)
{
    for (uint32_t i = 0; i < shape->check_count; i++) {
        const edgernn_word_check *check = &shape->checks[i];
        for (int32_t n = 0; n < check->count; n++) {
            const int32_t word = edgernn_word(section + 4 * (check->first + n * check->stride));
            if (word < check->low || word > check->high) {
                return 0;
            }
        }
    }
    return 1;
}

/* Reads no more than `room` bytes. Sets `section` only if it returns EDGERNN_ACCEPTED. */
static int edgernn_check_blob(const void *blob, size_t room, const edgernn_shape *shape,
                              const void **section)
{
    if (!blob || (uintptr_t)blob % 4) {
        return EDGERNN_BAD_ADDRESS;
    }
    const edgernn_blob_header *header = (const edgernn_blob_header *)blob;
    if (room < sizeof *header + 4) {
        return EDGERNN_BAD_SIZE;
    }
    if (header->magic != EDGERNN_BLOB_MAGIC || header->version != EDGERNN_BLOB_VERSION) {
        return EDGERNN_BAD_FORMAT;
    }
    if (header->size < sizeof *header + 4 || header->size > room || header->size % 4) {
        return EDGERNN_BAD_SIZE;
    }
    if (!edgernn_blob_is_intact(blob, header->size)) {
        return EDGERNN_BAD_CHECKSUM;
    }
    if (!edgernn_is_same_text(header->fingerprint, shape->fingerprint, 16)) {
        return EDGERNN_OTHER_SHAPE;
    }

    const int8_t *next = (const int8_t *)(header + 1), *found = NULL;
    for (size_t left = header->size - sizeof *header - 4; left > 0;) {
        const edgernn_section_header *part = (const edgernn_section_header *)(const void *)next;
        if (left < sizeof *part || part->size > left - sizeof *part || part->size % 4) {
            return EDGERNN_BAD_SIZE;
        }
        if (edgernn_is_same_text(part->kernel, shape->kernel, sizeof part->kernel)) {
            if (part->size != shape->section_size) {
                return EDGERNN_BAD_SIZE;
            }
            found = next + sizeof *part;
        }
        next += sizeof *part + part->size, left -= sizeof *part + part->size;
    }
    if (!found) {
        return EDGERNN_OTHER_CORE;
    }
    if (!edgernn_is_in_range(found, shape)) {
        return EDGERNN_OUT_OF_RANGE;
    }
    *section = found;
    return EDGERNN_ACCEPTED;
}

#endif
