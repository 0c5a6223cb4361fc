// What the heads have in common. A head's input has, per cell and anchor, a slot of x, y, w, h, objectness and class
// scores. Its loss and its decoding are each a function of one slot:
//
//     HD Tally my_loss(const Operands &o, const MyArgs &args, Slot s);
//     HD void my_decode(const Operands &o, const MyArgs &args, Slot s);
//
// A slot looks through its image's truths for those that concern it, so no two threads write the same gradient.
#pragma once

#include "base/box.h"
#include "kernels/activation.h"
#include "kernels/pass.h"
#include "plan/formula.h"

constexpr int MAX_ANCHORS = 64;

enum { SLOT_X, SLOT_Y, SLOT_W, SLOT_H, SLOT_OBJECT, SLOT_CLASSES };

// The table is a head's own: the weights of the classes for [yolo], their tree for [region].
enum { HEAD_INPUT, HEAD_PASS, HEAD_GUARD, HEAD_FIRST_TRUTH, HEAD_TRUTHS, HEAD_TABLE, HEAD_MAP };  // in
enum { HEAD_GRADIENT, HEAD_TALLIES };                                                             // out, of the loss
enum { HEAD_CANDIDATES };                                                                         // out, of decoding

struct Anchor {
    float w, h;
};

// The first member of every head's arguments.
struct Grid {
    int classes, anchors;
    int first_slot;  // the slots per image of earlier heads
    int slot_size;   // in channels
};

struct Slot {
    int image, row, column, anchor;
    int number;    // within the image, over all heads
    size_t first;  // element of the input, and of its gradient
};

// A box that passed the threshold; `classes` scores follow it. They are listed in any order.
struct Candidate {
    int image, slot;
    Box box;
    float objectness;
};

HD size_t candidate_bytes(int classes)
{
    return sizeof(Candidate) + classes * sizeof(float);
}

// That many candidates follow it.
struct CandidateList {
    int count;
};

HD Candidate *candidate_at(CandidateList *list, int classes, int index)
{
    return (Candidate *)((char *)(list + 1) + index * candidate_bytes(classes));
}

HD int slots_per_image(const Operands &o, const Grid &grid)
{
    return o.h * o.w * grid.anchors;
}

HD Slot slot_at(const Operands &o, const Grid &grid, int image, int index)
{
    int anchor = index % grid.anchors, cell = index / grid.anchors, row = cell / o.w, column = cell % o.w;
    size_t first = element(o.in[HEAD_INPUT], image, row, column, anchor * grid.slot_size);
    return {image, row, column, anchor, grid.first_slot + index, first};
}

HD const float *slot_input(const Operands &o, const Slot &s)
{
    return (const float *)o.in[HEAD_INPUT].data + s.first;
}

// It is zero when the loss starts.
HD float *slot_gradient(const Operands &o, const Slot &s)
{
    return (float *)o.out[HEAD_GRADIENT].data + s.first;
}

HD const Pass &head_pass(const Operands &o)
{
    return *(const Pass *)o.in[HEAD_PASS].data;
}

struct Truths {
    const Truth *begin, *end;
};

HD Truths truths_of(const Operands &o, int image)
{
    const Truth *all = (const Truth *)o.in[HEAD_TRUTHS].data;
    const int *first = (const int *)o.in[HEAD_FIRST_TRUTH].data;
    return {all + first[image], all + first[image + 1]};
}

// The head's class for a truth. A label beyond the end of the head's `map` stands for itself.
HD int truth_class(const Operands &o, const Truth &truth)
{
    const Tensor &map = o.in[HEAD_MAP];
    return truth.class_id < map.c ? (int)scalar_load(map, truth.class_id) : truth.class_id;
}

HD float head_loss_scale(const Operands &o)
{
    return ((const Guard *)o.in[HEAD_GUARD].data)->loss_scale;
}

HD bool slot_holds_centre(const Operands &o, const Slot &s, const Box &box)
{
    return min_int((int)(box.x * (float)o.w), o.w - 1) == s.column &&
           min_int((int)(box.y * (float)o.h), o.h - 1) == s.row;
}

struct Match {
    float iou;
    const Truth *truth;  // null if the box overlaps none
};

HD Match best_match(Truths truths, Box box)
{
    Match best = {0, nullptr};
    for (const Truth *t = truths.begin; t < truths.end; t++) {
        float iou = box_iou(box, t->box);
        if (iou > best.iou) best = {iou, t};
    }
    return best;
}

// Stores a slot's box and objectness gradient, adds all its squares to the tally, and applies `factor` and the loss
// scale. Class gradients are in place already, if `has_classes`.
HD void slot_finish(const Operands &o, const Slot &s, const Grid &grid, const float delta[SLOT_CLASSES],
                    bool has_classes, float factor, Tally *tally)
{
    float *gradient = slot_gradient(o, s);
    factor *= head_loss_scale(o);
    UNROLL for (int k = 0; k < SLOT_CLASSES; k++)
    {
        (k == SLOT_OBJECT ? tally->other_squares : tally->box_squares) += delta[k] * delta[k];
        if (delta[k] != 0) gradient[k] = delta[k] * factor;
    }
    for (int k = SLOT_CLASSES; has_classes && k < SLOT_CLASSES + grid.classes; k++) {
        tally->other_squares += gradient[k] * gradient[k];
        gradient[k] *= factor;
    }
}

// Lists a candidate and returns where its scores go.
HD float *candidate_add(const Operands &o, const Grid &grid, const Slot &s, Box box, float objectness)
{
    CandidateList *list = (CandidateList *)o.out[HEAD_CANDIDATES].data;
    Candidate *candidate = candidate_at(list, grid.classes, atomic_add(&list->count, 1));
    *candidate = {s.image, s.number, box, objectness};
    return (float *)(candidate + 1);
}

HD float thresholded(float score, float threshold)
{
    return score > threshold ? score : 0;
}

// Only for decltype: the type of a slot function's arguments.
template <typename Result, typename Args>
Args head_args_of(Result (*function)(const Operands &, const Args &, Slot));

template <auto loss>
void head_loss_cpu(const Step *step, Pool *pool)
{
    const Operands &o = step->operands;
    const auto &args = *(const decltype(head_args_of(loss)) *)step->args;
    int slots = slots_per_image(o, args.grid), per_part = (int)ceil_div(slots, TALLY_PARTS);
    pool_for(pool, o.n * TALLY_PARTS, [&](int task, int) {
        Tally sum = {};
        for (int i = task % TALLY_PARTS * per_part, end = min_int(i + per_part, slots); i < end; i++)
            tally_add(&sum, loss(o, args, slot_at(o, args.grid, task / TALLY_PARTS, i)));
        ((Tally *)o.out[HEAD_TALLIES].data)[task] = sum;
    });
}

template <auto decode>
void head_decode_cpu(const Step *step, Pool *pool)
{
    const Operands &o = step->operands;
    const auto &args = *(const decltype(head_args_of(decode)) *)step->args;
    pool_for(pool, o.n, [&](int image, int) {
        for (int i = 0; i < slots_per_image(o, args.grid); i++) decode(o, args, slot_at(o, args.grid, image, i));
    });
}
