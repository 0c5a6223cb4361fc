// Parsing and planning that all heads share.
#pragma once

#include "heads/prediction.h"
#include "layers/plan_builder.h"

struct HeadKernels {
    Kernel output, loss, decode;
};

int head_read_classes(Section *s);

// Reads `anchors` and `num`, and returns the number of anchors.
int head_read_anchors(Section *s, Anchor anchors[MAX_ANCHORS]);

// A head with those predictions per cell that logs its gradient's sum of squares.
Head head_with_anchors(int classes, int anchors);

// Makes the layer a head, reads `map`, and checks that its input has a prediction per anchor.
void head_attach(Layer *l, Section *s, Parser *parser, Head *head);

Grid head_grid(const Layer *l, const PlanBuilder *builder);

// Emits the loss in training and the decoding otherwise. `args` start with head_grid; `table` may be NO_PARAM.
void head_forward(const Layer *l, PlanBuilder *builder, const HeadKernels *kernels, const void *args, size_t args_bytes,
                  int table);

// Only the loss, of the fp32 tensor `x` in the layer's shape.
void head_emit_loss(const Layer *l, PlanBuilder *builder, const Kernel *loss, const void *args, size_t args_bytes,
                    Tensor x);

// The gradient that the loss leaves, in the layer's shape.
Tensor head_gradient(const Layer *l, PlanBuilder *builder);

void head_backward(const Layer *l, PlanBuilder *builder);
void head_describe(const Layer *l, char *text, size_t size);

// The loss of one mini-batch, for the log: one of the head's terms, and their sum.
float head_loss_term(const Head *head, int term, const LossSums &sums);
float head_loss(const Head *head, const LossSums &sums);
