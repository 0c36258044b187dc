/* Tensors and errors, between onnxruntime's form and ours. */
#ifndef EDGEDIAG_ORT_TENSOR_H
#define EDGEDIAG_ORT_TENSOR_H

#include "block.h"
#include "ort_abi.h"

#define TRY(call)                      \
    do {                               \
        const Status failure = (call); \
        if (failure) return failure;   \
    } while (0)

/* An error with this message, or success if it is NULL. */
Status refuse(const AbiApi *api, const char *fault);
Status read_tensor(const AbiApi *api, const Value *value, Tensor *tensor);
Status read_constant(const AbiApi *api, const KernelInfo *info, size_t index, Tensor *tensor);
/* Leaves `data` NULL if the graph does not ask for this output. */
Status open_output(const AbiApi *api, KernelContext *context, size_t index, const int64_t *shape,
                   size_t rank, void **data);

#endif
