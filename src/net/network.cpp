#include "net/network.h"

#include <stdio.h>
#include <string.h>

#include "base/random.h"
#include "base/system.h"

constexpr int MAX_LAYERS = 10000;

static Shape input_shape(const Network *net, int w, int h)
{
    return {h, w, net->settings.channels};
}

static bool layer_shape(const Layer *l, Shape input, const Shape *shapes, Shape *out, Error *err)
{
    Shape inputs[MAX_INPUTS];
    for (int i = 0; i < l->input_count; i++) inputs[i] = l->inputs[i] == NETWORK_INPUT ? input : shapes[l->inputs[i]];
    if (!l->kind->shape(l, inputs, out, err)) return false;
    if (out->h >= 1 && out->w >= 1 && out->h <= MAX_SIDE && out->w <= MAX_SIDE && out->c <= MAX_CHANNELS) return true;
    return layer_fail(l, err, "its output would be %d x %d x %d; sides go from 1 to %d and channels up to %d", out->w,
                      out->h, out->c, MAX_SIDE, MAX_CHANNELS);
}

static bool first_shapes(const Network *net, int count, int w, int h, Shape *shapes, Error *err)
{
    for (int i = 0; i < count; i++)
        if (!layer_shape(&net->layers[i], input_shape(net, w, h), shapes, &shapes[i], err)) return false;
    return true;
}

bool network_shapes(const Network *net, int w, int h, Shape *shapes, Error *err)
{
    return first_shapes(net, net->layer_count, w, h, shapes, err);
}

// The smallest power of two whose multiples suit the first `count` layers as both sides of the input, or 0.
static int size_multiple(const Network *net, int count, Shape *shapes)
{
    constexpr int TRIES = 3, BASE = 1024;
    for (int multiple = 1; multiple <= BASE; multiple *= 2) {
        bool suits = true;
        for (int k = 1; suits && k <= TRIES; k++) {
            Error ignored = {};
            suits = first_shapes(net, count, BASE + k * multiple, BASE + k * multiple, shapes, &ignored);
        }
        if (suits) return multiple;
    }
    return 0;
}

// Layers often fail to fit together only because of the input's size. If so, says which sizes would do.
static void suggest_sizes(const Network *net, const Section *s, int count, Shape *shapes)
{
    int multiple = size_multiple(net, count, shapes);
    const char *const keys[] = {"width", "height"};
    const int sides[] = {net->settings.width, net->settings.height};
    for (int i = 0; multiple && i < 2; i++) {
        int below = max_int(sides[i] / multiple, 1) * multiple;
        if (sides[i] % multiple)
            section_fail(s, keys[i], "this network needs a multiple of %d, such as %d or %d", multiple, below,
                         below + multiple);
    }
}

static bool read_layer(Network *net, Layer *l, Section *s, Parser *parser)
{
    *l = {};
    l->index = net->layer_count;
    l->section = s;
    l->kind = layer_kind(s);
    l->inputs = ARENA_NEW(&net->arena, int, 1, s->err);
    if (!l->kind || !l->inputs) return false;
    l->inputs[l->input_count++] = l->index - 1;
    l->kind->parse(l, s, parser);
    l->stop_backward = section_int(s, "stopbackward", 0, 0, INT32_MAX);
    l->only_forward = section_flag(s, "onlyforward", false);
    section_ignore(s, "stream wait_stream");
    layer_refuse(s, "dontload dontloadscales");
    layer_disregard(s, "learning_rate dont_update burnin_update train_only_bn clip");
    if (l->head) settings_read_head(&net->settings, s);
    if (failed(s->err)) return false;
    section_warn_unknown(s);
    return true;
}

static void count_head(Network *net, const Layer *l, Error *mismatches)
{
    int line = section_line(l->section, "classes");
    if (net->head_count++ && l->head->classes != net->classes)
        fail(mismatches, "%s:%d: classes=%d, but the head before has classes=%d on line %d; all heads need the same",
             net->cfg, line, l->head->classes, net->classes, net->classes_line);
    net->classes = l->head->classes;
    net->classes_line = line;
    net->nms = l->head->nms;
}

// A layer that does not fit its inputs is read all the same, at the size of the first, since the advice on the input's
// size has to consider all layers.
static bool read_layers(Network *net, Section *sections, int count, Error *err)
{
    Shape *shapes = ARENA_NEW(&net->arena, Shape, count, err);
    if (!shapes || !(net->layers = ARENA_NEW(&net->arena, Layer, count, err))) return false;
    Error mismatches = {}, misfit = {};
    Parser parser = {net->layers, input_shape(net, net->settings.width, net->settings.height), &net->layout,
                     &mismatches};
    for (int i = 1; i < count; i++) {
        Layer *l = &net->layers[i - 1];
        if (!read_layer(net, l, &sections[i], &parser)) break;
        net->layer_count++;
        Error fault = {};
        if (!layer_shape(l, parser.input, shapes, &l->out, &fault)) {
            if (!failed(&misfit)) misfit = fault;
            Shape in = layer_input_shape(l, &parser);
            if (l->out.c < 1 || l->out.c > MAX_CHANNELS) break;
            l->out = {in.h, in.w, l->out.c};
        }
        shapes[i - 1] = l->out;
        if (l->head) count_head(net, l, &mismatches);
    }
    if (failed(&misfit)) suggest_sizes(net, &sections[0], net->layer_count, shapes);
    fail_with(err, &misfit);
    fail_with(err, &mismatches);
    return !failed(err);
}

bool network_read(Network *net, const char *cfg, bool training, Error *err)
{
    *net = {};
    Section *sections;
    int count;
    if (!(net->cfg = arena_printf(&net->arena, err, "%s", cfg))) return false;
    if (!sections_read(net->cfg, training, &net->arena, &sections, &count, err)) return false;
    if (count == 0) return fail(err, "%s: there is no [net] section; is this a cfg file?", cfg);
    if (strcmp(sections->name, "net") != 0 && strcmp(sections->name, "network") != 0)
        return section_fail(sections, nullptr, "a cfg must start with [net]");
    if (count == 1) return section_fail(sections, nullptr, "no layers follow it");
    if (count - 1 > MAX_LAYERS) return fail(err, "%s: %d layers; the limit is %d", cfg, count - 1, MAX_LAYERS);
    if (!settings_read(&net->settings, sections, training)) return false;
    section_warn_unknown(sections);
    if (!read_layers(net, sections, count, err)) return false;
    params_place(&net->layout);
    return true;
}

bool network_need_head(const Network *net, Error *err)
{
    return net->head_count > 0 || fail(err, "%s has no [yolo] or [region] layer, so it is not a detector", net->cfg);
}

bool network_allocate_params(Network *net, Error *err)
{
    if (net->params) return true;
    size_t bytes = net->layout.size * sizeof(float), available = host_memory_available();
    if (bytes > available || net->layout.size > INT32_MAX)
        return fail(err,
                    "%s: its parameters take %zu MiB; %zu MiB of host memory are available, and the limit is %zu MiB",
                    net->cfg, bytes / MIB, available / MIB, INT32_MAX * sizeof(float) / MIB);
    if (!(net->params = ARENA_NEW(&net->arena, float, net->layout.size + 1, err))) return false;
    for (const Param *p = net->layout.params; p < net->layout.params + net->layout.count; p++)
        for (int i = 0; i < p->filters && (p->role == PARAM_SCALES || p->constants); i++)
            net->params[p->offset + i] = p->constants ? p->constants[i] : 1;
    return true;
}

bool network_init_params(Network *net, uint64_t seed, Error *err)
{
    if (!network_allocate_params(net, err)) return false;
    for (const Param *p = net->layout.params; p < net->layout.params + net->layout.count; p++) {
        if (p->role != PARAM_WEIGHTS) continue;
        Random random = random_start(seed, RANDOM_WEIGHTS, p->layer);
        float limit = sqrtf(2 / ((float)p->channels * (float)p->taps));
        for (int filter = 0; filter < p->filters; filter++)
            for (int tap = 0; tap < p->taps; tap++)
                for (int channel = 0; channel < p->channels; channel++)
                    net->params[param_position(p, filter, channel, tap)] = random_float(&random, -limit, limit);
    }
    return true;
}

static void print_layer(const Layer *l)
{
    char details[96] = "", inputs[48] = "";
    l->kind->describe(l, details, sizeof details);
    bool plain = l->input_count == 1 && l->inputs[0] == l->index - 1;
    for (int i = 0; !plain && i < l->input_count; i++) {
        size_t used = strlen(inputs);
        snprintf(inputs + used, sizeof inputs - used, "%s %d", i ? "," : "from", l->inputs[i]);
    }
    note("%4d %-14s %5d x %5d x %5d  %s%s%s", l->index, l->kind->section, l->out.w, l->out.h, l->out.c, inputs,
         *inputs && *details ? ", " : "", details);
}

void network_print(const Network *net)
{
    double values = 0, flops = 0;
    for (const Param *p = net->layout.params; p < net->layout.params + net->layout.count; p++) {
        const Shape &out = net->layers[p->layer].out;
        values += (double)param_values(p);
        if (p->role == PARAM_WEIGHTS) flops += 2.0 * (double)param_values(p) * out.h * out.w;
    }
    note("%4s %-14s %5d x %5d x %5d", "", "input", net->settings.width, net->settings.height, net->settings.channels);
    for (int i = 0; i < net->layer_count; i++) print_layer(&net->layers[i]);
    note("%.2f million parameters, %.3f BFLOPs per image", values / 1e6, flops / 1e9);
}

void network_free(Network *net)
{
    arena_free(&net->arena);
    *net = {};
}
