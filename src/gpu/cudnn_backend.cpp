#include "gpu/cudnn_backend.h"

#include <algorithm>
#include <initializer_list>

// Our tensors start on at least this many bytes.
constexpr int64_t ALIGNMENT = 16;

enum { X, W, Y, CONVOLUTION, OPERATION, GRAPH, HEURISTICS };

#define CUDNN(call) check_error(caller, status_of(library, library->call), #call, __FILE__, __LINE__)

static Status status_of(const CudnnLibrary *library, cudnnStatus_t code)
{
    return {code == CUDNN_STATUS_SUCCESS ? nullptr : library->cudnnGetErrorString(code), false};
}

bool backend_open(CudnnLibrary *library, Caller caller)
{
    CudnnLibrary *table = library;
    const Symbol symbols[] = {CUDNN_FUNCTIONS(LIBRARY_SYMBOL)};
    return library_open("libcudnn.so.9", symbols, COUNT_OF(symbols), caller.err) &&
           CUDNN(cudnnCreate(&library->handle));
}

void backend_close(CudnnLibrary *library, Caller caller)
{
    if (library->handle) CUDNN(cudnnDestroy(library->handle));
}

void backend_destroy(const CudnnLibrary *library, Caller caller, Descriptor descriptor)
{
    if (descriptor) CUDNN(cudnnBackendDestroyDescriptor(descriptor));
}

struct Attribute {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    const void *values;
};

static Attribute link_to(cudnnBackendAttributeName_t name, const Descriptor *descriptor)
{
    return {name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, descriptor};
}

// Creates, fills and finalises a descriptor, which is the caller's to destroy even if that fails.
static bool describe(const CudnnLibrary *library, Caller caller, cudnnBackendDescriptorType_t type, Descriptor *made,
                     std::initializer_list<Attribute> attributes)
{
    if (!CUDNN(cudnnBackendCreateDescriptor(type, made))) return false;
    for (const Attribute &a : attributes)
        if (!CUDNN(cudnnBackendSetAttribute(*made, a.name, a.type, a.count, a.values))) return false;
    return CUDNN(cudnnBackendFinalize(*made));
}

// cuDNN lists dimensions as NCHW whatever the strides.
static bool describe_tensor(const CudnnLibrary *library, Caller caller, Type type, int64_t id, int64_t n, Shape s,
                            Descriptor *made)
{
    cudnnDataType_t data = type == TYPE_F32   ? CUDNN_DATA_FLOAT
                           : type == TYPE_F16 ? CUDNN_DATA_HALF
                                              : CUDNN_DATA_BFLOAT16;
    int64_t row = (int64_t)s.w * s.c, dimensions[] = {n, s.c, s.h, s.w}, strides[] = {s.h * row, 1, row, s.c};
    return describe(library, caller, CUDNN_BACKEND_TENSOR_DESCRIPTOR, made,
                    {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &data},
                     {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 4, dimensions},
                     {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, 4, strides},
                     {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &id},
                     {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, 1, &ALIGNMENT}});
}

static bool describe_convolution(const CudnnLibrary *library, Caller caller, const Convolution &v, Descriptor *made)
{
    cudnnDataType_t sums = CUDNN_DATA_FLOAT;
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    int64_t axes = 2, borders[] = {v.border, v.border}, dilations[] = {v.dilation, v.dilation},
            strides[] = {v.stride_y, v.stride_x};
    return describe(library, caller, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR, made,
                    {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1, &sums},
                     {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode},
                     {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, 1, &axes},
                     {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, 2, borders},
                     {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, 2, borders},
                     {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, 2, dilations},
                     {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, 2, strides}});
}

static bool describe_operation(const CudnnLibrary *library, Caller caller, ConvPass pass, Descriptor *parts)
{
    static const struct {
        cudnnBackendDescriptorType_t type;
        cudnnBackendAttributeName_t x, w, y, convolution, alpha, beta;
    } PASSES[] = {
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
         CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
        {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
         CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
    };
    const auto &names = PASSES[pass];
    const float one = 1, zero = 0;
    return describe(library, caller, names.type, &parts[OPERATION],
                    {link_to(names.x, &parts[X]),
                     link_to(names.w, &parts[W]),
                     link_to(names.y, &parts[Y]),
                     link_to(names.convolution, &parts[CONVOLUTION]),
                     {names.alpha, CUDNN_TYPE_FLOAT, 1, &one},
                     {names.beta, CUDNN_TYPE_FLOAT, 1, &zero}});
}

bool proposals_make(const CudnnLibrary *library, Caller caller, const Convolution &v, int wanted, Proposals *proposals)
{
    *proposals = {};
    Descriptor *parts = proposals->parts;
    Type type = (Type)v.type;
    cudnnBackendHeurMode_t mode = CUDNN_HEUR_MODE_A;
    bool ok = describe_tensor(library, caller, type, X, v.n, {v.in_h, v.in_w, v.in_stride}, &parts[X]) &&
              describe_tensor(library, caller, type, W, (int64_t)v.groups * v.filters, {v.size, v.size, v.channels},
                              &parts[W]) &&
              describe_tensor(library, caller, type, Y, v.n, {v.out_h, v.out_w, v.out_stride}, &parts[Y]) &&
              describe_convolution(library, caller, v, &parts[CONVOLUTION]) &&
              describe_operation(library, caller, v.pass, parts) &&
              describe(library, caller, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, &parts[GRAPH],
                       {link_to(CUDNN_ATTR_OPERATIONGRAPH_OPS, &parts[OPERATION]),
                        {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &library->handle}}) &&
              describe(library, caller, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, &parts[HEURISTICS],
                       {link_to(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, &parts[GRAPH]),
                        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode}});
    for (int i = 0; ok && i < wanted; i++)
        ok = CUDNN(cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, &proposals->engines[i]));
    int64_t count = 0;
    ok = ok && CUDNN(cudnnBackendGetAttribute(parts[HEURISTICS], CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                              CUDNN_TYPE_BACKEND_DESCRIPTOR, wanted, &count, proposals->engines));
    proposals->count = clamp_int(count, 0, ok ? wanted : 0);
    return ok;
}

void proposals_free(const CudnnLibrary *library, Caller caller, Proposals *proposals)
{
    for (Descriptor engine : proposals->engines) backend_destroy(library, caller, engine);
    for (int i = HEURISTICS; i >= 0; i--) backend_destroy(library, caller, proposals->parts[i]);
}

static bool note_disqualifies(cudnnBackendNumericalNote_t note, Type type)
{
    if (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE) return type == TYPE_F32;
    return note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC || note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           note == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION || note == CUDNN_NUMERICAL_NOTE_FFT ||
           note == CUDNN_NUMERICAL_NOTE_WINOGRAD;
}

static bool engine_qualifies(const CudnnLibrary *library, Caller caller, Descriptor configuration, Type type)
{
    constexpr int MAX_NOTES = 32;
    Descriptor engine = nullptr;
    cudnnBackendNumericalNote_t numerical[MAX_NOTES];
    cudnnBackendBehaviorNote_t behaviour[MAX_NOTES];
    int64_t count = 0, numerical_count = 0, behaviour_count = 0;
    bool ok = CUDNN(cudnnBackendCreateDescriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine)) &&
              CUDNN(cudnnBackendGetAttribute(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                             1, &count, &engine)) &&
              CUDNN(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                             MAX_NOTES, &numerical_count, numerical)) &&
              CUDNN(cudnnBackendGetAttribute(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                                             MAX_NOTES, &behaviour_count, behaviour));
    backend_destroy(library, caller, engine);
    return ok && std::count(behaviour, behaviour + behaviour_count, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0 &&
           std::none_of(numerical, numerical + numerical_count,
                        [&](cudnnBackendNumericalNote_t note) { return note_disqualifies(note, type); });
}

Descriptor backend_plan(const CudnnLibrary *library, Caller caller, Descriptor engine, Type type, size_t scratch_bytes)
{
    Descriptor plan = nullptr;
    int64_t count = 0, needed = 0;
    if (engine_qualifies(library, caller, engine, type) &&
        describe(library, caller, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, &plan,
                 {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &library->handle},
                  link_to(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, &engine)}) &&
        CUDNN(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count,
                                       &needed)) &&
        (size_t)needed <= scratch_bytes)
        return plan;
    backend_destroy(library, caller, plan);
    return nullptr;
}

bool backend_execute(const CudnnLibrary *library, Caller caller, Descriptor plan, const ConvOperands &operands,
                     cudaStream_t stream)
{
    const int64_t ids[] = {X, W, Y};
    void *const addresses[] = {operands.x, operands.w, operands.y};
    Descriptor pack = nullptr;
    bool ok = describe(library, caller, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &pack,
                       {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, 3, ids},
                        {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3, addresses},
                        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &operands.scratch}}) &&
              CUDNN(cudnnSetStream(library->handle, stream)) && CUDNN(cudnnBackendExecute(library->handle, plan, pack));
    backend_destroy(library, caller, pack);
    return ok;
}
