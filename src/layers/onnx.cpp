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
enum Element { ELEMENT_FLOAT = 1, ELEMENT_INT64 = 7 };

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

// The format's strings are UTF-8, but a name saved in an old code page is not.
static bool check_utf8(const char *text, Error *err)
{
    for (const char *c = text; *c; c += text_character_bytes(c))
        if (text_character_bytes(c) == 0)
            return fail(err, "\"%s\" is not UTF-8, which ONNX requires; save the names as UTF-8", text_show(text).text);
    return true;
}

void onnx_metadata(Onnx *g, const char *key, const char *const *lines, int count)
{
    Proto *p = &g->proto;
    size_t entry = proto_begin(p, MODEL_METADATA);
    proto_text(p, ENTRY_KEY, key);
    size_t value = proto_begin(p, ENTRY_VALUE);
    for (int i = 0; i < count; i++) {
        if (i > 0) proto_append(p, "\n", 1);
        if (check_utf8(lines[i], g->err)) proto_append(p, lines[i], strlen(lines[i]));
    }
    proto_end(p, value);
    proto_end(p, entry);
}

void onnx_free(Onnx *g)
{
    proto_free(&g->proto);
    arena_free(&g->arena);
}

static void write_shape(Proto *p, OnnxInts dimensions)
{
    size_t shape = proto_begin(p, TENSOR_TYPE_SHAPE);
    for (int64_t length : dimensions) {
        size_t dimension = proto_begin(p, SHAPE_DIMENSION);
        length == ONNX_BATCH ? proto_text(p, DIMENSION_NAME, "batch") : proto_int(p, DIMENSION_VALUE, length);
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
    proto_int(p, TENSOR_TYPE_ELEMENT, ELEMENT_FLOAT);
    write_shape(p, dimensions);
    proto_end(p, tensor);
    proto_end(p, type);
    proto_end(p, info);
}

// Names tell the layer, for whoever looks at the graph or at a profile.
static OnnxValue new_name(Onnx *g, const char *what)
{
    return failed(g->err) ? nullptr
                          : arena_printf(&g->arena, g->err, "layer%d/%s_%d", g->layer, what, g->value_count++);
}

static OnnxValue add_constant(Onnx *g, Element element, const void *values, OnnxInts dimensions)
{
    OnnxValue name = new_name(g, "constant");
    if (!name) return nullptr;
    Proto *p = &g->proto;
    size_t tensor = proto_begin(p, GRAPH_INITIALIZER), bytes = element == ELEMENT_FLOAT ? 4 : 8;
    for (int64_t length : dimensions) {
        proto_int(p, TENSOR_DIMENSION, length);
        bytes *= length;
    }
    proto_int(p, TENSOR_ELEMENT, element);
    proto_text(p, TENSOR_NAME, name);
    proto_bytes(p, TENSOR_RAW_DATA, values, bytes);
    proto_end(p, tensor);
    return name;
}

OnnxValue onnx_floats(Onnx *g, const float *values, OnnxInts dimensions)
{
    return add_constant(g, ELEMENT_FLOAT, values, dimensions);
}

OnnxValue onnx_scalar(Onnx *g, float value)
{
    return onnx_floats(g, &value, {});
}

OnnxValue onnx_ints(Onnx *g, OnnxInts values)
{
    return add_constant(g, ELEMENT_INT64, values.begin(), {(int64_t)values.size()});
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
                          OnnxAttributes attributes)
{
    if (failed(g->err)) return nullptr;
    Proto *p = &g->proto;
    size_t node = proto_begin(p, GRAPH_NODE);
    for (size_t i = 0; i < count; i++) proto_text(p, NODE_INPUT, inputs[i]);
    proto_text(p, NODE_OUTPUT, name);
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
