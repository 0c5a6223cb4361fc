// Which input of an [anchor_free] layer is which branch.
#pragma once

#include "heads/anchor_free/box_coding.h"

// The layer's inputs are one or two sets of branches. A set has, level by level, a box branch and a class branch.
struct AnchorFree {
    int reg_max;  // DFL_BINS, or 1 for plain distances
    int level_count;
    int strides[MAX_LEVELS];  // in pixels of the input
    bool one2many, one2one;   // the sets that it has, in this order
    int detecting_set;        // the one that inference decodes
    LossGains gains;
};

inline int anchor_free_sets(const AnchorFree *head)
{
    return head->one2many + head->one2one;
}

// The number of the input that is a level's box branch. Its class branch is the next.
inline int anchor_free_input(const AnchorFree *head, int set, int level)
{
    return 2 * (set * head->level_count + level);
}
