/* One of our operators, as the library registers it. Only its first input and output are required.
 */
#ifndef EDGEDIAG_NODE_KIND_H
#define EDGEDIAG_NODE_KIND_H

#include "ort_tensor.h"

/* Each call in a file has a function body of its own, and onnxruntime before 1.27 can only tell
 * them apart by name. So a kind is registered as Name0, Name1 and so on. Calls past the last run
 * their bodies. */
enum { MOST_COPIES = 64 };

typedef struct {
    const char *name;
    int copies;
    size_t inputs, outputs;
    unsigned inputs_of_any_type; /* One bit an input. All else is float. */
    bool gives_codes;            /* As its first output. */
    Status (*create)(const AbiApi *api, const KernelInfo *info, const Path *path, void **node);
    Status (*run)(void *node, KernelContext *context);
    void (*destroy)(void *node);
} NodeKind;

extern const NodeKind BLOCK_NODE, CODES_NODE, HEAD_NODE;

#endif
