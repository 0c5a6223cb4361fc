#include "data/video_container.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <initializer_list>

// All three formats are a sequence of chunks, each of which starts with its type and size.

static uint64_t big_endian(const uint8_t *bytes, int count)
{
    uint64_t value = 0;
    for (int i = 0; i < count; i++) value = value << 8 | bytes[i];
    return value;
}

// Each of these gives the chunk's size with its head, or 0 if there is no chunk or it is open-ended.

static uint64_t mp4_chunk(const uint8_t *head)
{
    bool known = false;
    for (const char *type : {"ftyp", "moov", "mdat", "moof", "free", "skip", "wide", "uuid", "meta", "sidx"})
        known |= memcmp(head + 4, type, 4) == 0;
    uint64_t size = big_endian(head, 4);
    return !known ? 0 : size == 1 ? big_endian(head + 8, 8) : size;
}

static uint64_t avi_chunk(const uint8_t *head)
{
    if (memcmp(head, "RIFF", 4) != 0) return 0;
    uint32_t size = __builtin_bswap32((uint32_t)big_endian(head + 4, 4));
    return size == 0 || size == UINT32_MAX ? 0 : 8 + (uint64_t)size;
}

// The size's first byte has a zero bit for each further byte, and then a one. All ones after that mean "unknown".
static uint64_t matroska_chunk(const uint8_t *head)
{
    constexpr uint64_t HEADER = 0x1a45dfa3, SEGMENT = 0x18538067;
    uint64_t type = big_endian(head, 4);
    if ((type != HEADER && type != SEGMENT) || head[4] == 0) return 0;
    int length = __builtin_clz(head[4]) - 23;
    uint64_t ones = ((uint64_t)1 << 7 * length) - 1, size = big_endian(head + 4, length) & ones;
    return size == ones ? 0 : 4 + length + size;
}

// Cameras append data of their own to the last chunk, so what is no chunk ends the file.
static int64_t missing_bytes(int descriptor, uint64_t file_size, uint64_t (*chunk_size)(const uint8_t *))
{
    for (uint64_t at = 0;;) {
        uint8_t head[16] = {};
        uint64_t size = pread(descriptor, head, sizeof head, (off_t)at) >= 8 ? chunk_size(head) : 0;
        if (size < 8 || size > INT64_MAX) return 0;
        if ((at += size) > file_size) return (int64_t)(at - file_size);
    }
}

int64_t container_missing_bytes(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return 0;
    struct stat status;
    int64_t missing = 0;
    if (fstat(descriptor, &status) == 0)
        for (auto chunk_size : {mp4_chunk, avi_chunk, matroska_chunk})
            missing += missing_bytes(descriptor, status.st_size, chunk_size);
    close(descriptor);
    return missing;
}
