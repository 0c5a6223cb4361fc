// Made-up detections for unit tests.
#pragma once

#include <vector>

#include "infer/detections.h"

struct FoundBox {
    Box box;
    std::vector<float> scores;  // of the first classes; the rest are 0
};

// Owns the arrays behind a Detections.
struct Found {
    std::vector<Box> boxes;
    std::vector<float> objectness, scores;
    Detections view;

    Found(int classes, std::vector<FoundBox> rows)
    {
        for (FoundBox &row : rows) {
            row.scores.resize(classes);
            boxes.push_back(row.box);
            objectness.push_back(1);
            scores.insert(scores.end(), row.scores.begin(), row.scores.end());
        }
        view = {(int)rows.size(), classes, boxes.data(), objectness.data(), scores.data()};
    }
    Found(const Found &) = delete;
};
