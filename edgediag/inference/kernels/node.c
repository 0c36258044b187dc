#include "node.h"

#include <stdio.h>
#include <stdlib.h>

#include "scratch.h"

#define TRY(call)                      \
    do {                               \
        const Status failure = (call); \
        if (failure) return failure;   \
    } while (0)

typedef struct {
    const AbiApi *api;
    Block *block;
    bool is_given[INPUT_COUNT];
} Node;

static Status refuse(const AbiApi *api, const char *fault) {
    if (!fault) return NULL;
    char message[160];
    snprintf(message, sizeof message, "edgediag Block: %s", fault);
    return api->CreateStatus(ABI_INVALID_ARGUMENT, message);
}

static Status read_type_and_shape(const AbiApi *api, const TensorInfo *info, Tensor *tensor) {
    int type;
    TRY(api->GetTensorElementType(info, &type));
    TRY(api->GetDimensionsCount(info, &tensor->rank));
    if ((type != ABI_FLOAT && type != ABI_INT8) || tensor->rank > 4)
        return refuse(api, "a tensor is neither float nor int8, or has over four axes");
    tensor->is_int8 = type == ABI_INT8;
    return api->GetDimensions(info, tensor->shape, tensor->rank);
}

static Status read_tensor(const AbiApi *api, const Value *value, Tensor *tensor) {
    TensorInfo *info;
    TRY(api->GetTensorTypeAndShape(value, &info));
    const Status status = read_type_and_shape(api, info, tensor);
    api->ReleaseTensorTypeAndShapeInfo(info);
    TRY(status);
    void *data;
    TRY(api->GetTensorMutableData((Value *)value, &data));
    tensor->data = data;
    return refuse(api, data ? NULL : "a tensor is empty");
}

static Status read_inputs(Node *node, const KernelInfo *info, Tensor *tensors) {
    const AbiApi *api = node->api;
    size_t count;
    TRY(api->KernelInfo_GetInputCount(info, &count));
    for (size_t index = 0; index < count && index < INPUT_COUNT; index++) {
        size_t name_size = 0; /* An absent input has the empty name, of size 1. */
        TRY(api->KernelInfo_GetInputName(info, index, NULL, &name_size));
        node->is_given[index] = name_size > 1;
        if (index <= GATE || !node->is_given[index]) continue;
        int is_constant;
        const Value *value;
        TRY(api->KernelInfoGetConstantInput_tensor(info, index, &is_constant, &value));
        if (!is_constant) return refuse(api, "weights, scales and shifts must be constants");
        TRY(read_tensor(api, value, &tensors[index]));
    }
    return NULL;
}

/* `tensors` are its weights, steps and bias. */
static Status read_convolution(const AbiApi *api, const KernelInfo *info, const char *stage,
                               const Tensor *tensors, ConvolutionSpec *spec) {
    *spec = (ConvolutionSpec){.weights = tensors[0], .steps = tensors[1], .bias = tensors[2]};
    if (!spec->weights.data) return NULL;
    char name[32];
#define NAMED(suffix) (snprintf(name, sizeof name, "%s_%s", stage, suffix), name)
    int64_t geometry[4];
    size_t count = 4;
    TRY(api->KernelInfoGetAttributeArray_int64(info, NAMED("geometry"), geometry, &count));
    if (count != 4) return refuse(api, "a geometry is not stride, dilation, left and right");
    spec->stride = geometry[0];
    spec->dilation = geometry[1];
    spec->left = geometry[2];
    spec->right = geometry[3];
    TRY(api->KernelInfoGetAttribute_float(info, NAMED("slope"), &spec->slope));
    if (!spec->weights.is_int8) return NULL;
    TRY(api->KernelInfoGetAttribute_float(info, NAMED("input_step"), &spec->input_step));
    return api->KernelInfoGetAttribute_int64(info, NAMED("input_zero"), &spec->input_zero);
#undef NAMED
}

static Status read_block(Node *node, const KernelInfo *info, const Path *path) {
    const AbiApi *api = node->api;
    Tensor tensors[INPUT_COUNT] = {0};
    TRY(read_inputs(node, info, tensors));
    BlockSpec spec = {
        .gate_kernel = tensors[GATE_KERNEL],
        .link_scale = tensors[LINK_SCALE],
        .link_shift = tensors[LINK_SHIFT],
        .scale = tensors[SCALE],
        .shift = tensors[SHIFT],
        .residual_scale = tensors[RESIDUAL_SCALE],
    };
    TRY(read_convolution(api, info, "dense", tensors + DENSE_WEIGHTS, &spec.dense));
    TRY(read_convolution(api, info, "depthwise", tensors + DEPTHWISE_WEIGHTS, &spec.depthwise));
    TRY(api->KernelInfoGetAttribute_int64(info, "concatenates", &spec.concatenates));
    TRY(api->KernelInfoGetAttribute_int64(info, "pool", &spec.pool));
    TRY(api->KernelInfoGetAttribute_int64(info, "pools_maximum", &spec.pools_maximum));
    TRY(api->KernelInfoGetAttribute_float(info, "slope", &spec.slope));
    return refuse(api, block_create(&spec, path, &node->block));
}

Status node_create(const AbiApi *api, const KernelInfo *info, const Path *path, void **created) {
    Node *node = calloc(1, sizeof *node);
    if (!node) return refuse(api, OUT_OF_MEMORY);
    node->api = api;
    const Status status = read_block(node, info, path);
    if (status)
        node_destroy(node);
    else
        *created = node;
    return status;
}

void node_destroy(void *node) {
    if (node) block_destroy(((Node *)node)->block);
    free(node);
}

/* Leaves `data` NULL if the graph does not ask for this output. */
static Status open_output(const AbiApi *api, KernelContext *context, size_t index,
                          const int64_t *shape, size_t rank, float **data) {
    size_t count;
    Value *value = NULL;
    void *memory = NULL;
    TRY(api->KernelContext_GetOutputCount(context, &count));
    if (index < count) TRY(api->KernelContext_GetOutput(context, index, shape, rank, &value));
    if (value) TRY(api->GetTensorMutableData(value, &memory));
    *data = memory;
    return NULL;
}

Status node_run(void *opaque, KernelContext *context) {
    const Node *node = opaque;
    const AbiApi *api = node->api;
    const Block *block = node->block;
    Tensor tensors[GATE + 1] = {0};
    for (size_t index = INPUT; index <= GATE; index++) {
        const Value *value = NULL;
        if (node->is_given[index]) TRY(api->KernelContext_GetInput(context, index, &value));
        if (value) TRY(read_tensor(api, value, &tensors[index]));
    }
    Call call;
    TRY(refuse(api,
               block_begin(block, &tensors[INPUT], &tensors[RESIDUAL], &tensors[GATE], &call)));
    const int64_t rows[] = {1, 1, call.output_steps, block->outputs}, means[] = {1, block->outputs};
    TRY(open_output(api, context, OUTPUT, rows, 4, &call.output));
    TRY(open_output(api, context, MEAN, means, 2, &call.mean));
    if (!call.output) return refuse(api, "the output is missing");
    Word *scratch = thread_scratch(block->path->scratch_words(block, &call));
    if (!scratch) return refuse(api, OUT_OF_MEMORY);
    block->path->run(block, &call, scratch);
    return NULL;
}
