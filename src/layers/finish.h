// What follows a convolution or a shortcut: batch norm or a bias, then the activation.
#pragma once

#include "kernels/sweep.h"
#include "layers/lowering.h"

struct Finish {
    Activation activation;
    int biases, scales, means, variances;  // parameter arrays, or NO_PARAM
};

// Where x comes from: from memory, with the usual sweeps, unless the sweeps convolve it (conv/stem.h, small.h).
struct FinishInput {
    Tensor x;
    const Sweeps *sweeps;
    Tensor weights;
    int size, stride;
};

// What the backward pass needs again.
struct FinishSaved {
    const Sweeps *sweeps;
    FinishArgs args;
    Operands operands;
    Tensor activated;  // the input of an activation across channels
};

// No parameters, as for a shortcut.
Finish finish_read(Section *s, Activation fallback);

// Each declares its arrays for `channels`: the biases; batch norm's scales and rolling statistics.
void finish_declare_biases(Finish *finish, const Layer *l, Section *s, Parser *parser, int channels);
void finish_declare_norm(Finish *finish, const Layer *l, Section *s, Parser *parser, int channels);

FinishInput finish_input(Tensor x);

// Makes finish(x) the output of `flow`.
void finish_forward(const Finish *finish, Lowering *lw, Flow *flow, FinishInput input, FinishSaved *saved);

// Takes the gradient of `flow` to the parameters, and to x in `result`, which it returns.
Tensor finish_backward(const Finish *finish, Lowering *lw, Flow *flow, const FinishSaved *saved, Tensor result);

// The same for a layer with only an activation, whose input `x` the step added last has made; `linear` costs no step.
// The second returns the gradient of x.
void finish_activate(const Finish *finish, Lowering *lw, Flow *flow, Tensor x, FinishSaved *saved);
Tensor finish_activate_back(const Finish *finish, Lowering *lw, Flow *flow, const FinishSaved *saved);
