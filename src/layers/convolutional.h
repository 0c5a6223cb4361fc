// A convolution and its Epilogue: the work of [convolutional], which [connected] and [local] reshape their inputs for.
#pragma once

#include "conv/stem.h"
#include "layers/epilogue.h"
#include "layers/pooling.h"
#include "plan/convolution.h"

constexpr int MAX_KERNEL_SIDE = 255;

struct Conv {
    int filters, groups;
    int size, stride_x, stride_y, padding, dilation;
    bool depthwise;
    int weights;          // the parameter array
    int stored_channels;  // per filter and tap, with padding
    Epilogue epilogue;
    Blur blur;  // only [convolutional] has one
};

struct ConvSaved {
    Convolution geometry;
    Tensor x, folded_x;  // the second if space_to_depth.h suits
    EpilogueSaved epilogue;
    StemSums stem;
    Node *node;
};

// Of size 1 and without parameters so far.
Conv conv_pointwise(int filters, int groups, Epilogue epilogue);

// For an input of `channels`. Returns the array, which stays in place until the next is declared; null after an error.
Param *conv_declare_weights(Conv *conv, const Layer *l, Section *s, Parser *parser, int channels);

// Makes the convolution of `x`, a whole buffer, with its epilogue the output of `node`.
void conv_forward(const Conv *conv, PlanBuilder *builder, Tensor x, Node *node, ConvSaved *saved);

// Takes the gradient of that node to the parameters. Returns that of x if `to_input`, and else none.
Tensor conv_backward(const Conv *conv, PlanBuilder *builder, const ConvSaved *saved, bool to_input);
