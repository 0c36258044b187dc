/* A Head node of an onnxruntime graph: reading its steps once, and running them. */
#include <stdlib.h>

#include "head.h"
#include "node_kind.h"
#include "scratch.h"

enum { INPUT, CONSTANTS, INPUT_COUNT };

typedef struct {
    const AbiApi *api;
    Head *head;
} Node;

static Status read_head(const AbiApi *api, const KernelInfo *info, const Path *path,
                        int64_t *fields, Head **head) {
    size_t count;
    TRY(api->KernelInfo_GetInputCount(info, &count));
    if (count != INPUT_COUNT) return refuse(api, "a head needs its constants");
    Tensor constants = {0};
    int64_t inputs;
    TRY(read_constant(api, info, CONSTANTS, &constants));
    TRY(api->KernelInfoGetAttribute_int64(info, "input_values", &inputs));
    count = MOST_HEAD_STEPS * STEP_FIELDS;
    TRY(api->KernelInfoGetAttributeArray_int64(info, "steps", fields, &count));
    return refuse(api, head_create(&constants, fields, count, inputs, path, head));
}

static Status node_create(const AbiApi *api, const KernelInfo *info, const Path *path,
                          void **created) {
    Node *node = calloc(1, sizeof *node);
    int64_t *fields = malloc(MOST_HEAD_STEPS * STEP_FIELDS * sizeof *fields);
    const Status status = node && fields ? read_head(api, info, path, fields, &node->head)
                                         : refuse(api, OUT_OF_MEMORY);
    free(fields);
    if (status) {
        free(node);
        return status;
    }
    node->api = api;
    *created = node;
    return NULL;
}

static void node_destroy(void *node) {
    if (node) head_destroy(((Node *)node)->head);
    free(node);
}

static Status node_run(void *node, KernelContext *context) {
    const AbiApi *api = ((Node *)node)->api;
    const Head *head = ((Node *)node)->head;
    const Value *value;
    Tensor input = {0};
    TRY(api->KernelContext_GetInput(context, INPUT, &value));
    if (value) TRY(read_tensor(api, value, &input));
    if (!value || !has_values(&input, head->inputs))
        return refuse(api, "the input does not have the head's number of values");
    void *output;
    TRY(open_output(api, context, 0, (const int64_t[]){1, head->outputs}, 2, &output));
    if (!output) return refuse(api, "the output is missing");
    Word *scratch = thread_scratch(head->scratch_words);
    if (!scratch) return refuse(api, OUT_OF_MEMORY);
    head_run(head, input.data, output, (float *)scratch);
    return NULL;
}

const NodeKind HEAD_NODE = {
    .name = "Head",
    .copies = 1,
    .inputs = INPUT_COUNT,
    .outputs = 1,
    .create = node_create,
    .run = node_run,
    .destroy = node_destroy,
};
