// What follows a convolution or a shortcut: batch norm or a bias, then the activation.
#pragma once

#include "kernels/batchnorm.h"
#include "layers/plan_builder.h"

struct Epilogue {
    Activation activation;
    int biases, scales, means, variances;  // parameter arrays, or NO_PARAM
    BatchnormSettings batchnorm = {};
};

// Where x comes from: from memory, unless the kernel that activates convolves it too (conv/).
struct EpilogueInput {
    Tensor x;
    const Kernel *activate;
    Tensor weights;
    int size, stride;
    Tensor moments;       // partial sums, if the step that wrote x has measured it
    Tensor scratch = {};  // out[1] of the step that activates
};

// What the backward pass needs again.
struct EpilogueSaved {
    EpilogueArgs args;
    Operands operands;
    Tensor activated;  // the input of an activation across channels
};

// No parameters, as for a shortcut.
Epilogue epilogue_read(Section *s, Activation fallback);

// Each declares its arrays for `channels`: the biases; batch norm's scales and running statistics.
void epilogue_declare_biases(Epilogue *epilogue, const Layer *l, Section *s, Parser *parser, int channels);
void epilogue_declare_batchnorm(Epilogue *epilogue, const Layer *l, Section *s, Parser *parser, int channels);

// The number of sets of images whose statistics are measured; 0 if there are none, or the running ones are used.
int epilogue_mini_batches(const Epilogue *epilogue, const PlanBuilder *builder, const Node *node);

// Then the gradient of x is that of y, and x is not needed again.
bool epilogue_only_shifts(const Epilogue *epilogue);

EpilogueInput epilogue_input(Tensor x);

// Makes finish(x) the output of `node`.
void epilogue_forward(const Epilogue *epilogue, PlanBuilder *builder, Node *node, EpilogueInput input,
                      EpilogueSaved *saved);

// Takes the gradient of `node` to the parameters, and to x, whose gradient it returns.
Tensor epilogue_backward(const Epilogue *epilogue, PlanBuilder *builder, Node *node, const EpilogueSaved *saved);

// The first half of that, for a kernel that takes the last pass over. Returns the operands of that pass.
Operands epilogue_parameter_gradients(const Epilogue *epilogue, PlanBuilder *builder, Node *node,
                                      const EpilogueSaved *saved);

// For a kernel that takes the sums over too: its operands, and the step that turns its partial sums into the
// parameters' gradients. That returns the correction that batch norm makes to the gradient of x, if there is one.
Operands epilogue_backward_operands(const Epilogue *epilogue, PlanBuilder *builder, Node *node,
                                    const EpilogueSaved *saved);
Tensor epilogue_finalize_gradient(const Epilogue *epilogue, PlanBuilder *builder, const EpilogueSaved *saved,
                                  Tensor partials);

// Both passes for a layer with only an activation, whose input `x` the step added last has made; `linear` costs no
// step. The second returns the gradient of x.
void epilogue_activate(const Epilogue *epilogue, PlanBuilder *builder, Node *node, Tensor x, EpilogueSaved *saved);
Tensor epilogue_activate_back(const Epilogue *epilogue, PlanBuilder *builder, Node *node, const EpilogueSaved *saved);
