// The choices of an ONNX export; docs/export.md describes each.
#pragma once

enum ExportLayout {
    LAYOUT_DEFAULT,  // LAYOUT_YOLO for an anchor-free model or with `nms`, else LAYOUT_DARKNET
    LAYOUT_DARKNET,  // `boxes` and `scores`
    LAYOUT_YOLO,     // Ultralytics' `output0` and metadata
};

struct ExportOptions {
    ExportLayout layout;
    bool dynamic;     // any number of images, of any size
    bool half;        // float16 between the input and the heads
    bool nms;         // in the graph
    float threshold;  // of the scores, with `nms`
};
