// Made-up detections for unit tests.
#pragma once

#include <vector>

#include "infer/detections.h"

struct FoundBox {
    Box box;
    std::vector<float> scores;  // of the first classes; the rest are 0
};

// Owns the array behind a Detections.
struct Found {
    std::vector<Detection> items;
    Detections view;

    explicit Found(const std::vector<FoundBox> &rows)
    {
        for (int i = 0; i < (int)rows.size(); i++)
            for (int c = 0; c < (int)rows[i].scores.size(); c++)
                if (rows[i].scores[c] > 0) items.push_back({rows[i].box, c, rows[i].scores[c], i});
        view = {items.data(), (int)items.size()};
    }
    Found(const Found &) = delete;
};
