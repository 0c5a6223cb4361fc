// From facts to a cause and a fix. These are pure functions, so errors that no test machine has can be tested.
#pragma once

#include "gpu/system_facts.h"

enum Verdict {
    VERDICT_USABLE,
    VERDICT_ABSENT,  // there is no GPU for this process, so the CPU may stand in unless a GPU was asked for
    VERDICT_ERROR,   // there is one, and the user will want to hear why it does not work
};

// With VERDICT_USABLE, the texts are empty or tell of something that costs speed. Further lines of the cause are
// indented.
struct Finding {
    Verdict verdict;
    char cause[2048], fix[512];
};

// The first thing that stands between this binary and the chosen GPU.
Finding diagnose(const Facts *facts);

// What device_open does once it has the facts.
Device *device_open_as_found(const Facts *facts, const DeviceChoice *choice, Error *err);

// CUDA does not tell: the GTX 16 and the T400 to T2000 have none, and share compute capability 7.5 with GPUs that do.
bool has_tensor_cores(const GpuFacts *gpu);

// Whether that version of cuDNN runs on a GPU of that compute capability.
bool cudnn_supports(int version, int capability);

// Follows the failure of a library's handle with the versions, the free memory and the likeliest fix.
bool library_did_not_start(const LibraryFacts *library, int driver, size_t free_bytes, Error *err);

// Use these within one expression, as text_show.
struct ShortText {
    char text[96];
};
ShortText cuda_version_text(int version);     // "12.9"
ShortText library_version_text(int version);  // "9.10.2"
ShortText capability_text(int capability);    // "8.6"
ShortText holder_text(const Holder *holder);  // "process 4242 (python) holds 7000 MiB"
