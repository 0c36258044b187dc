/* A Block node of an onnxruntime graph: reading its constants once, and running it. */
#include "node_kind.h"

#include <stdio.h>
#include <stdlib.h>

#include "scratch.h"

enum {
    INPUT,
    RESIDUAL,
    GATE,
    GATE_KERNEL,
    DENSE_WEIGHTS,
    DENSE_STEPS,
    DENSE_BIAS,
    LINK_SCALE,
    LINK_SHIFT,
    DEPTHWISE_WEIGHTS,
    DEPTHWISE_STEPS,
    DEPTHWISE_BIAS,
    SCALE,
    SHIFT,
    RESIDUAL_SCALE,
    FINAL_SCALE,
    FINAL_SHIFT,
    INPUT_COUNT,
};
enum { OUTPUT, MEAN, OUTPUT_COUNT };

typedef struct {
    const AbiApi *api;
    Block *block;
    bool is_given[INPUT_COUNT];
    int64_t adds_input, gives_only_mean;
} Node;

static Status read_inputs(Node *node, const KernelInfo *info, Tensor *tensors) {
    const AbiApi *api = node->api;
    size_t count;
    TRY(api->KernelInfo_GetInputCount(info, &count));
    for (size_t index = 0; index < count && index < INPUT_COUNT; index++) {
        size_t name_size = 0; /* An absent input has the empty name, of size 1. */
        TRY(api->KernelInfo_GetInputName(info, index, NULL, &name_size));
        node->is_given[index] = name_size > 1;
        if (index > GATE && node->is_given[index])
            TRY(read_constant(api, info, index, &tensors[index]));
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
    if (spec->weights.element == FLOATS) return NULL;
    TRY(api->KernelInfoGetAttribute_float(info, NAMED("input_step"), &spec->input_step));
    return api->KernelInfoGetAttribute_int64(info, NAMED("input_zero"), &spec->input_zero);
#undef NAMED
}

static Status read_block(Node *node, const KernelInfo *info, const Path *path, bool gives_codes) {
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
        .final_scale = tensors[FINAL_SCALE],
        .final_shift = tensors[FINAL_SHIFT],
        .gives_codes = gives_codes,
    };
    TRY(read_convolution(api, info, "dense", tensors + DENSE_WEIGHTS, &spec.dense));
    TRY(read_convolution(api, info, "depthwise", tensors + DEPTHWISE_WEIGHTS, &spec.depthwise));
    TRY(api->KernelInfoGetAttribute_int64(info, "concatenates", &spec.concatenates));
    TRY(api->KernelInfoGetAttribute_int64(info, "adds_input", &node->adds_input));
    TRY(api->KernelInfoGetAttribute_int64(info, "pool", &spec.pool));
    TRY(api->KernelInfoGetAttribute_int64(info, "pools_maximum", &spec.pools_maximum));
    TRY(api->KernelInfoGetAttribute_float(info, "slope", &spec.slope));
    if (spec.final_scale.data)
        TRY(api->KernelInfoGetAttribute_float(info, "final_slope", &spec.final_slope));
    if (gives_codes) {
        TRY(api->KernelInfoGetAttribute_float(info, "output_step", &spec.output_step));
        TRY(api->KernelInfoGetAttribute_int64(info, "output_zero", &spec.output_zero));
    } else {
        const Status absent =
            api->KernelInfoGetAttribute_int64(info, "gives_only_mean", &node->gives_only_mean);
        if (absent) api->ReleaseStatus(absent);
    }
    return refuse(api, block_create(&spec, path, &node->block));
}

static void node_destroy(void *node) {
    if (node) block_destroy(((Node *)node)->block);
    free(node);
}

static Status node_create(const AbiApi *api, const KernelInfo *info, const Path *path,
                          bool gives_codes, void **created) {
    Node *node = calloc(1, sizeof *node);
    if (!node) return refuse(api, OUT_OF_MEMORY);
    node->api = api;
    const Status status = read_block(node, info, path, gives_codes);
    if (status)
        node_destroy(node);
    else
        *created = node;
    return status;
}

static Status create_for_floats(const AbiApi *api, const KernelInfo *info, const Path *path,
                                void **created) {
    return node_create(api, info, path, false, created);
}

static Status create_for_codes(const AbiApi *api, const KernelInfo *info, const Path *path,
                               void **created) {
    return node_create(api, info, path, true, created);
}

static Status node_run(void *opaque, KernelContext *context) {
    const Node *node = opaque;
    const AbiApi *api = node->api;
    const Block *block = node->block;
    Tensor tensors[GATE + 1] = {0};
    for (size_t index = INPUT; index <= GATE; index++) {
        const Value *value = NULL;
        if (node->is_given[index]) TRY(api->KernelContext_GetInput(context, index, &value));
        if (value) TRY(read_tensor(api, value, &tensors[index]));
    }
    if (node->adds_input) tensors[RESIDUAL] = tensors[INPUT];
    Call call;
    TRY(refuse(api,
               block_begin(block, &tensors[INPUT], &tensors[RESIDUAL], &tensors[GATE], &call)));
    const int64_t rows[] = {1, 1, call.output_steps, block->outputs}, means[] = {1, block->outputs};
    void *mean;
    if (!node->gives_only_mean) TRY(open_output(api, context, OUTPUT, rows, 4, &call.output));
    TRY(open_output(api, context, node->gives_only_mean ? OUTPUT : MEAN, means, 2, &mean));
    call.mean = mean;
    Word *scratch = thread_scratch(block->path->scratch_words(block, &call));
    if (!scratch) return refuse(api, OUT_OF_MEMORY);
    block->path->run(block, &call, scratch);
    return NULL;
}

#define ANY_BLOCK                                                                   \
    .copies = MOST_COPIES, .inputs = INPUT_COUNT, .outputs = OUTPUT_COUNT,          \
    .inputs_of_any_type = 1 << INPUT | 1 << DENSE_WEIGHTS | 1 << DEPTHWISE_WEIGHTS, \
    .run = node_run, .destroy = node_destroy

/* onnxruntime must know the type of an output from the operator's name. */
const NodeKind BLOCK_NODE = {.name = "Block", .create = create_for_floats, ANY_BLOCK};
const NodeKind CODES_NODE = {
    .name = "Codes", .gives_codes = true, .create = create_for_codes, ANY_BLOCK};
