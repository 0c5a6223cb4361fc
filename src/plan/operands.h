// A step's tensors as one list, for the passes that treat them all alike.
#pragma once

#include "plan/plan.h"

struct OperandList {
    int count, first_written;  // those that are read come first
    Tensor *tensors[sizeof(Operands) / sizeof(Tensor)];
};

inline OperandList operand_list(Operands *o)
{
    OperandList list = {};
    for (Tensor &t : o->in)
        if (t.buffer) list.tensors[list.count++] = &t;
    for (int i = 0; i < o->terms.count; i++) list.tensors[list.count++] = &o->terms.item[i].tensor;
    list.first_written = list.count;
    for (Tensor &t : o->out)
        if (t.buffer) list.tensors[list.count++] = &t;
    for (int i = 0; i < o->results.count; i++) list.tensors[list.count++] = &o->results.item[i].tensor;
    return list;
}
