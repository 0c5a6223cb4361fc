// Checksums of the cfg and the data, by which a resume sees what has changed, and ranks that they differ.
#pragma once

#include "data/dataset.h"
#include "net/network.h"
#include "train/state.h"

Fingerprint fingerprint_of(const Network *net, const Dataset *train);

KeyChecksums key_checksums(const Network *net);

// Of the images' labels and names. Folders do not count, so that a data set may move.
uint32_t list_checksum(const Dataset *dataset);
