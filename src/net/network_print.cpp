// The table of layers.
#include <stdio.h>
#include <string.h>

#include "net/network.h"

static void print_layer(const Layer *l)
{
    char details[96] = "", inputs[48] = "";
    if (l->kind->describe) l->kind->describe(l, details, sizeof details);
    bool plain = l->input_count == 1 && l->inputs[0] == l->index - 1;
    for (int i = 0; !plain && i < l->input_count; i++) {
        size_t used = strlen(inputs);
        snprintf(inputs + used, sizeof inputs - used, "%s %s", i ? "," : "from", layer_input_name(l, i));
    }
    note("%4s %-14s %5d x %5d x %5d  %s%s%s", l->name, l->kind->section, l->out.w, l->out.h, l->out.c, inputs,
         *inputs && *details ? ", " : "", details);
}

void network_print(const Network *net)
{
    double values = (double)params_value_count(&net->layout), flops = 0;
    for (const Param *p = net->layout.params; p < net->layout.params + net->layout.count; p++)
        for (const Layer *l = net->layers; p->role == PARAM_WEIGHTS && l < net->layers + net->layer_count; l++)
            if ((l->lender ? l->lender : l)->index == p->layer)
                flops += 2.0 * p->channels * p->taps * (double)shape_values(l->out);
    note("%4s %-14s %5d x %5d x %5d", "", "input", net->settings.width, net->settings.height, net->settings.channels);
    for (int i = 0; i < net->layer_count; i++) print_layer(&net->layers[i]);
    note("%.2f million parameters, %.3f BFLOPs per image", values / 1e6, flops / 1e9);
}
