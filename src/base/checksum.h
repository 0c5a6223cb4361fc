// CRC-32, as in PNG and zlib.
#pragma once

#include "base/error.h"

// The checksum of earlier bytes, whose own was `before`, and of these.
uint32_t checksum_add(uint32_t before, const void *data, size_t size);

struct FileChecksum {
    uint64_t bytes;
    uint32_t crc;
};

bool checksum_file(const char *path, FileChecksum *sum, Error *err);

// Of numbers, one by one, so that no padding gets in.
template <typename... Numbers>
uint32_t checksum_of(uint32_t before, Numbers... numbers)
{
    const double values[] = {(double)numbers...};
    return checksum_add(before, values, sizeof values);
}
