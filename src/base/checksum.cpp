#include "base/checksum.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

constexpr int SLICES = 8;

// of[k][b] is what the byte b does to the checksum when k more bytes follow, so that a step can take SLICES bytes.
static constexpr auto TABLES = [] {
    struct {
        uint32_t of[SLICES][256];
    } tables = {};
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (auto &table : tables.of) {
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
            table[byte] = crc;
        }
    }
    return tables;
}();

uint32_t checksum_add(uint32_t before, const void *data, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)data;
    uint32_t crc = ~before;
    for (; size >= SLICES; size -= SLICES, bytes += SLICES) {
        uint64_t word;
        memcpy(&word, bytes, sizeof word);
        word ^= crc;
        crc = 0;
        for (int k = 0; k < SLICES; k++) crc ^= TABLES.of[SLICES - 1 - k][word >> 8 * k & 0xff];
    }
    for (; size > 0; size--) crc = crc >> 8 ^ TABLES.of[0][(crc ^ *bytes++) & 0xff];
    return ~crc;
}

bool checksum_file(const char *path, FileChecksum *sum, Error *err)
{
    *sum = {};
    FILE *stream = fopen(path, "rbe");
    char buffer[1 << 16];
    while (stream && !feof(stream) && !ferror(stream)) {
        size_t size = fread(buffer, 1, sizeof buffer, stream);
        *sum = {sum->bytes + size, checksum_add(sum->crc, buffer, size)};
    }
    int code = stream && !ferror(stream) ? 0 : errno;
    if (stream) fclose(stream);
    return code == 0 || fail(err, "%s: cannot read: %s", text_show(path).text, strerror(code));
}
