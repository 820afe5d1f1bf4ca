/* edgernn runtime: checksums, for the self-test and for updates.
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef EDGERNN_CHECKSUM_H
#define EDGERNN_CHECKSUM_H

#include "edgernn_core.h"

/* A function whose frame is gone before the model runs. Unlike EDGERNN_FUNCTION, it stays out of
 * the user's section for the model, from which the linker could not drop it. */
#ifdef __GNUC__
#define EDGERNN_APART static __attribute__((noinline, unused))
#else
#define EDGERNN_APART static
#endif

/* zlib's CRC-32, going on from `crc`, which is 0 at the start. Elements of `width` bytes count low
 * byte first on any core. The reads are volatile, so that no compiler works the result out. */
EDGERNN_APART uint32_t edgernn_checksum(uint32_t crc, const void *data, size_t size, size_t width)
{
    const uint16_t one = 1;
    const size_t swap = *(const unsigned char *)&one ? 0 : width - 1;
    crc = ~crc;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const volatile unsigned char *)data)[i ^ swap];
        for (int bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ (0xedb88320u & (0 - (crc & 1)));
        }
    }
    return ~crc;
}

#define EDGERNN_CHECKSUM(crc, array) edgernn_checksum(crc, array, sizeof(array), sizeof *(array))

/* Whether a constant still is what was exported. */
#define EDGERNN_ARRAY_IS(array, crc) (EDGERNN_CHECKSUM(0, array) == (crc))
#define EDGERNN_POINTS_TO(pointer, text) (*(const char *const volatile *)&(pointer) == (text))
#define EDGERNN_MEMBER_IS(type, constant, member, value) \
    (((const volatile type *)&(constant))->member == (value))

#endif
