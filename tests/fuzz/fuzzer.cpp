// libFuzzer's entry points. $FUZZ_READER names the reader, whose seeds are added to the folder `corpus`.
#include "readers.h"

static const readers::Reader *chosen;

extern "C" int LLVMFuzzerInitialize(int *, char ***)
{
    const char *name = getenv("FUZZ_READER");
    for (const readers::Reader &reader : readers::ALL)
        if (name && strcmp(name, reader.name) == 0) chosen = &reader;
    if (!chosen) throw std::invalid_argument("FUZZ_READER names no reader");
    std::filesystem::create_directory("corpus");
    int number = 0;
    for (const std::string &seed : chosen->seeds())
        readers::put(("corpus/seed" + std::to_string(number++)).c_str(), seed);
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    chosen->feed(std::string((const char *)data, size));
    return 0;
}
