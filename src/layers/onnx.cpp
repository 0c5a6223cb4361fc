// The messages of onnx.proto.
#include "layers/onnx.h"

#include <string.h>

#include "base/text.h"

// Old enough for any runtime in use, and new enough for all that is needed here.
constexpr int IR_VERSION = 7, OPERATOR_SET = 13;

enum { MODEL_IR_VERSION = 1, MODEL_PRODUCER = 2, MODEL_GRAPH = 7, MODEL_OPERATOR_SET = 8, MODEL_METADATA = 14 };
enum { OPERATOR_SET_DOMAIN = 1, OPERATOR_SET_VERSION = 2 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_NAME = 3, NODE_OP = 4, NODE_ATTRIBUTE = 5 };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_F = 2, ATTRIBUTE_I = 3, ATTRIBUTE_S = 4, ATTRIBUTE_INTS = 8, ATTRIBUTE_TYPE = 20 };
enum { TENSOR_DIMENSION = 1, TENSOR_ELEMENT = 2, TENSOR_NAME = 8, TENSOR_RAW_DATA = 9 };
enum { INFO_NAME = 1, INFO_TYPE = 2, INFO_DOC = 3 };
enum { INFO_TYPE_TENSOR = 1, TENSOR_TYPE_ELEMENT = 1, TENSOR_TYPE_SHAPE = 2 };
enum { SHAPE_DIMENSION = 1, DIMENSION_VALUE = 1, DIMENSION_NAME = 2 };

constexpr float LARGEST_HALF = 65504;

OnnxAttribute onnx_with_float(const char *name, float value)
{
    return {name, ONNX_FLOAT, value, nullptr, 0, {}};
}

OnnxAttribute onnx_with_int(const char *name, int64_t value)
{
    return {name, ONNX_INT, 0, nullptr, 1, {value}};
}

OnnxAttribute onnx_with_ints(const char *name, OnnxInts values)
{
    OnnxAttribute attribute = {name, ONNX_INTS, 0, nullptr, 0, {}};
    for (int64_t value : values) attribute.ints[attribute.count++] = value;
    return attribute;
}

OnnxAttribute onnx_with_text(const char *name, const char *text)
{
    return {name, ONNX_TEXT, 0, text, 0, {}};
}

void onnx_begin(Onnx *g, Error *err)
{
    *g = {};
    Proto *p = &g->proto;
    p->err = g->err = err;
    proto_int(p, MODEL_IR_VERSION, IR_VERSION);
    proto_text(p, MODEL_PRODUCER, "darknet");
    size_t set = proto_begin(p, MODEL_OPERATOR_SET);
    proto_text(p, OPERATOR_SET_DOMAIN, "");
    proto_int(p, OPERATOR_SET_VERSION, OPERATOR_SET);
    proto_end(p, set);
    g->graph_begun = proto_begin(p, MODEL_GRAPH);
}

void onnx_end_graph(Onnx *g, const char *name)
{
    proto_text(&g->proto, GRAPH_NAME, name);
    proto_end(&g->proto, g->graph_begun);
}

bool onnx_check_text(const char *text, Error *err)
{
    for (const char *c = text; *c; c += text_character_bytes(c))
        if (text_character_bytes(c) == 0)
            return fail(err, "\"%s\" is not UTF-8, which ONNX requires; save the names as UTF-8", text_show(text).text);
    return true;
}

void onnx_metadata(Onnx *g, const char *key, const char *text)
{
    Proto *p = &g->proto;
    if (failed(g->err) || !onnx_check_text(text, g->err)) return;
    size_t entry = proto_begin(p, MODEL_METADATA);
    proto_text(p, ENTRY_KEY, key);
    proto_text(p, ENTRY_VALUE, text);
    proto_end(p, entry);
}

void onnx_free(Onnx *g)
{
    proto_free(&g->proto);
    arena_free(&g->arena);
}

static void write_shape(Proto *p, OnnxInts dimensions)
{
    static const char *const OPEN[] = {"batch", nullptr, "height", "width", "anchors"};
    size_t shape = proto_begin(p, TENSOR_TYPE_SHAPE);
    for (int64_t length : dimensions) {
        size_t dimension = proto_begin(p, SHAPE_DIMENSION);
        length <= 0 ? proto_text(p, DIMENSION_NAME, OPEN[-length]) : proto_int(p, DIMENSION_VALUE, length);
        proto_end(p, dimension);
    }
    proto_end(p, shape);
}

static void write_info(Proto *p, int field, const char *name, OnnxInts dimensions, const char *meaning)
{
    size_t info = proto_begin(p, field);
    proto_text(p, INFO_NAME, name);
    proto_text(p, INFO_DOC, meaning);
    size_t type = proto_begin(p, INFO_TYPE), tensor = proto_begin(p, INFO_TYPE_TENSOR);
    proto_int(p, TENSOR_TYPE_ELEMENT, ONNX_FLOAT32);
    write_shape(p, dimensions);
    proto_end(p, tensor);
    proto_end(p, type);
    proto_end(p, info);
}

// Names tell the layer, for whoever looks at the graph or at a profile.
static OnnxValue new_name(Onnx *g, const char *what)
{
    return failed(g->err) ? nullptr
                          : arena_printf(&g->arena, g->err, "layer%d/%s_%d", g->layer->index, what, g->value_count++);
}

static size_t count_values(OnnxInts dimensions)
{
    size_t count = 1;
    for (int64_t length : dimensions) count *= length;
    return count;
}

static OnnxValue add_constant(Onnx *g, OnnxElement element, const void *values, size_t value_bytes, OnnxInts dimensions)
{
    OnnxValue name = new_name(g, "constant");
    if (!name) return nullptr;
    Proto *p = &g->proto;
    size_t tensor = proto_begin(p, GRAPH_INITIALIZER);
    for (int64_t length : dimensions) proto_int(p, TENSOR_DIMENSION, length);
    proto_int(p, TENSOR_ELEMENT, element);
    proto_text(p, TENSOR_NAME, name);
    proto_bytes(p, TENSOR_RAW_DATA, values, count_values(dimensions) * value_bytes);
    proto_end(p, tensor);
    return name;
}

OnnxValue onnx_floats32(Onnx *g, const float *values, OnnxInts dimensions)
{
    return add_constant(g, ONNX_FLOAT32, values, sizeof *values, dimensions);
}

// The nearest float16. The leading 1 of a normal number's units carries into the exponent's field.
static uint16_t half_bits(float value)
{
    int exponent = max_int(ilogbf(value), -14), units = (int)lrintf(ldexpf(fabsf(value), 10 - exponent));
    return (uint16_t)((signbit(value) ? 0x8000 : 0) + ((exponent + 14) << 10) + units);
}

OnnxValue onnx_floats(Onnx *g, const float *values, OnnxInts dimensions)
{
    if (!g->half || failed(g->err)) return onnx_floats32(g, values, dimensions);
    size_t count = count_values(dimensions);
    uint16_t *halves = ARENA_NEW(&g->arena, uint16_t, count, g->err);
    for (size_t i = 0; i < count && !failed(g->err); i++)
        if (fabsf(values[i]) <= LARGEST_HALF)
            halves[i] = half_bits(values[i]);
        else
            layer_fail(g->layer, g->err, "float16 cannot hold its value %g; export without -half", values[i]);
    return add_constant(g, ONNX_FLOAT16, halves, sizeof *halves, dimensions);
}

OnnxValue onnx_scalar(Onnx *g, float value)
{
    return onnx_floats(g, &value, {});
}

OnnxValue onnx_ints(Onnx *g, OnnxInts values)
{
    return add_constant(g, ONNX_INT64, values.begin(), sizeof(int64_t), {(int64_t)values.size()});
}

static void write_attribute(Proto *p, const OnnxAttribute &a)
{
    size_t attribute = proto_begin(p, NODE_ATTRIBUTE);
    proto_text(p, ATTRIBUTE_NAME, a.name);
    proto_int(p, ATTRIBUTE_TYPE, a.type);
    if (a.type == ONNX_FLOAT) proto_float(p, ATTRIBUTE_F, a.real);
    if (a.type == ONNX_TEXT) proto_text(p, ATTRIBUTE_S, a.text);
    for (int i = 0; i < a.count; i++) proto_int(p, a.type == ONNX_INT ? ATTRIBUTE_I : ATTRIBUTE_INTS, a.ints[i]);
    proto_end(p, attribute);
}

static OnnxValue add_node(Onnx *g, OnnxValue name, const char *op, const OnnxValue *inputs, size_t count,
                          OnnxAttributes attributes, OnnxValue second_output = nullptr)
{
    if (failed(g->err)) return nullptr;
    Proto *p = &g->proto;
    size_t node = proto_begin(p, GRAPH_NODE);
    for (size_t i = 0; i < count; i++) proto_text(p, NODE_INPUT, inputs[i]);
    proto_text(p, NODE_OUTPUT, name);
    if (second_output) proto_text(p, NODE_OUTPUT, second_output);
    proto_text(p, NODE_NAME, name);
    proto_text(p, NODE_OP, op);
    for (const OnnxAttribute &attribute : attributes) write_attribute(p, attribute);
    proto_end(p, node);
    return name;
}

OnnxValue onnx_node(Onnx *g, const char *op, std::initializer_list<OnnxValue> inputs, OnnxAttributes attributes)
{
    return add_node(g, new_name(g, op), op, inputs.begin(), inputs.size(), attributes);
}

OnnxValue onnx_concat(Onnx *g, const OnnxValue *parts, int count, int axis)
{
    if (count == 1) return parts[0];
    return add_node(g, new_name(g, "Concat"), "Concat", parts, count, {onnx_with_int("axis", axis)});
}

OnnxValue onnx_cast(Onnx *g, OnnxValue x, OnnxElement to)
{
    return onnx_node(g, "Cast", {x}, {onnx_with_int("to", to)});
}

OnnxTop onnx_top(Onnx *g, OnnxValue x, OnnxValue count)
{
    OnnxTop top = {new_name(g, "TopK"), new_name(g, "indices")};
    const OnnxValue inputs[] = {x, count};
    add_node(g, top.values, "TopK", inputs, COUNT_OF(inputs), {onnx_with_int("axis", 1)}, top.indices);
    return top;
}

OnnxValue onnx_model_input(Onnx *g, const char *name, OnnxInts dimensions, const char *meaning)
{
    write_info(&g->proto, GRAPH_INPUT, name, dimensions, meaning);
    return name;
}

void onnx_model_output(Onnx *g, const char *name, OnnxValue value, OnnxInts dimensions, const char *meaning)
{
    add_node(g, name, "Identity", &value, 1, {});
    write_info(&g->proto, GRAPH_OUTPUT, name, dimensions, meaning);
}
