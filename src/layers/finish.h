// What follows a convolution or a shortcut: batch norm or a bias, then the activation.
#pragma once

#include "layers/finish_math.h"
#include "layers/lowering.h"

constexpr int NO_PARAM = -1;

struct Finish {
    Activation activation;
    int biases, scales, means, variances;  // parameter arrays, or NO_PARAM
};

// What the backward pass needs again.
struct FinishSaved {
    FinishArgs args;
    Operands operands;
    Tensor activated;  // the input of an activation across channels
};

// Makes finish(x) the output of `flow`.
void finish_forward(const Finish *finish, Lowering *lw, Flow *flow, Tensor x, FinishSaved *saved);

// Takes the gradient of `flow` to the parameters and to x, whose gradient it returns.
Tensor finish_backward(const Finish *finish, Lowering *lw, Flow *flow, const FinishSaved *saved);

void moments_cpu(const Step *step, Pool *pool);
void settle_moments_cpu(const Step *step, Pool *pool);
void activate_cpu(const Step *step, Pool *pool);
void gradient_sums_cpu(const Step *step, Pool *pool);
void settle_gradient_cpu(const Step *step, Pool *pool);
void input_gradient_cpu(const Step *step, Pool *pool);
