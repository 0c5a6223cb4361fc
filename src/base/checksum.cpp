#include "base/checksum.h"

#include <errno.h>
#include <stdio.h>
#include <zlib.h>

#include "base/file.h"

// Given null, zlib would start again.
uint32_t checksum_add(uint32_t before, const void *data, size_t size)
{
    return size ? (uint32_t)crc32_z(before, (const Bytef *)data, size) : before;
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
    return code == 0 || file_fail(path, "read", code, err);
}
