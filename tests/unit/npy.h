// Reads the golden cases' arrays: .npy version 1.0, little-endian float32, C order.
#pragma once

#include <cstdint>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

struct Npy {
    std::vector<int> shape;
    std::vector<float> data;
};

inline Npy npy_read(const std::string &path)
{
    std::ifstream file(path, std::ios::binary);
    uint16_t header_bytes = 0;
    file.seekg(8).read((char *)&header_bytes, sizeof header_bytes);
    std::string header(header_bytes, ' ');
    if (!file.read(header.data(), header_bytes) || header.find("'<f4'") == std::string::npos)
        throw std::runtime_error(path + " is not a float32 .npy file");

    Npy array;
    size_t count = 1;
    std::istringstream sides(header.substr(header.find('(') + 1));
    char separator = 0;
    for (int side = 0; separator != ')' && sides >> side >> separator; count *= side) array.shape.push_back(side);
    array.data.resize(count);
    if (!file.read((char *)array.data.data(), (std::streamsize)(count * sizeof(float))))
        throw std::runtime_error(path + " is cut short");
    return array;
}
