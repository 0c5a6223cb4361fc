// Parsing and lowering that all heads share.
#pragma once

#include "layers/head_math.h"
#include "layers/lowering.h"

struct HeadKernels {
    Kernel output, loss, decode;
};

int head_read_classes(Section *s);

// Reads `anchors` and `num`, and returns the number of anchors.
int head_read_anchors(Section *s, Anchor anchors[MAX_ANCHORS]);

// Makes the layer a head, and checks that its input has a slot per anchor.
void head_attach(Layer *l, Section *s, const Parser *parser, const Head *head);

Grid head_grid(const Layer *l, const Lowering *lw);

// Emits the loss in training and the decoding otherwise. `args` start with head_grid; `class_weights` may be none.
void head_forward(const Layer *l, Lowering *lw, const HeadKernels *kernels, const void *args, size_t args_bytes,
                  Tensor class_weights);
void head_backward(const Layer *l, Lowering *lw);
void head_describe(const Layer *l, char *text, size_t size);

// The loss of one mini-batch, for the log.
float head_loss(const Head *head, const Tally &tally);
