// The state of an [attention] layer.
#pragma once

constexpr int MAX_ATTENTION_HEADS = 64;

struct Attention {
    int heads;
    int key_channels;  // per head, of the queries too
    bool append_values = false;
};
