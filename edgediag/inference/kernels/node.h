/* A Block node of an onnxruntime graph: reading its constants once, and running it. */
#ifndef EDGEDIAG_NODE_H
#define EDGEDIAG_NODE_H

#include "block.h"
#include "ort_abi.h"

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
    INPUT_COUNT,
};
enum { OUTPUT, MEAN, OUTPUT_COUNT };

Status node_create(const AbiApi *api, const KernelInfo *info, const Path *path, void **node);
Status node_run(void *node, KernelContext *context);
void node_destroy(void *node);

#endif
