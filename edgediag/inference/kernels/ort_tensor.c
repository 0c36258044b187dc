#include "ort_tensor.h"

#include <stdio.h>

Status refuse(const AbiApi *api, const char *fault) {
    if (!fault) return NULL;
    char message[160];
    snprintf(message, sizeof message, "edgediag: %s", fault);
    return api->CreateStatus(ABI_INVALID_ARGUMENT, message);
}

static Status read_type_and_shape(const AbiApi *api, const TensorInfo *info, Tensor *tensor) {
    int type;
    TRY(api->GetTensorElementType(info, &type));
    TRY(api->GetDimensionsCount(info, &tensor->rank));
    if ((type != ABI_FLOAT && type != ABI_INT8 && type != ABI_UINT8) || tensor->rank > 4)
        return refuse(api, "a tensor is neither float nor int8 nor uint8, or has over four axes");
    tensor->element = type == ABI_FLOAT ? FLOATS : type == ABI_INT8 ? WEIGHT_BYTES : CODES;
    return api->GetDimensions(info, tensor->shape, tensor->rank);
}

Status read_tensor(const AbiApi *api, const Value *value, Tensor *tensor) {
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

Status read_constant(const AbiApi *api, const KernelInfo *info, size_t index, Tensor *tensor) {
    int is_constant;
    const Value *value;
    TRY(api->KernelInfoGetConstantInput_tensor(info, index, &is_constant, &value));
    if (!is_constant) return refuse(api, "weights, scales and shifts must be constants");
    return read_tensor(api, value, tensor);
}

Status open_output(const AbiApi *api, KernelContext *context, size_t index, const int64_t *shape,
                   size_t rank, void **data) {
    size_t count;
    Value *value = NULL;
    *data = NULL;
    TRY(api->KernelContext_GetOutputCount(context, &count));
    if (index < count) TRY(api->KernelContext_GetOutput(context, index, shape, rank, &value));
    return value ? api->GetTensorMutableData(value, data) : NULL;
}
