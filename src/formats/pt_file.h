// What torch.save writes: a zip with one pickle, whose tensors are views of storages that lie in entries of their own.
#pragma once

#include "formats/pickle.h"
#include "formats/tensor_source.h"

constexpr size_t PT_MAX_FILE_BYTES = 4096 * MIB;
constexpr size_t PT_MAX_TENSOR_BYTES = 1024 * MIB;  // of the tensors that are read, so not of an optimizer's
constexpr int PT_MAX_ENTRIES = 65536;

struct PtFile {
    Arena arena;  // for all that is read
    const char *path;
    const Pickle *root;

    struct zip *zip;
    const char *folder;     // of all entries, with its slash
    const char **storages;  // per entry; null until it is read
    size_t storage_bytes, view_bytes;
};

// Reads the pickle. The file needs pt_file_close even after a failure.
bool pt_file_open(PtFile *file, const char *path, Error *err);
void pt_file_close(PtFile *file);

// Reads the values of a tensor or a parameter of that pickle.
bool pt_file_tensor(PtFile *file, const Pickle *value, const char *name, NamedTensor *tensor, Error *err);
