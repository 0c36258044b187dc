/* The little of onnxruntime's C interface that the operator uses.
 *
 * The onnxruntime wheel has no header, and its table of functions only ever grows at the end, so
 * their places are all that is needed. A test holds these against the real header.
 */
#ifndef EDGEDIAG_ORT_ABI_H
#define EDGEDIAG_ORT_ABI_H

#include <stddef.h>
#include <stdint.h>

enum {
    ABI_VERSION = 18, /* The first whose operators can write over their input. */
    ABI_FLOAT = 1,
    ABI_UINT8 = 2,
    ABI_INT8 = 3,
    ABI_ANY_TYPE = 0,
    ABI_REQUIRED = 0,
    ABI_OPTIONAL = 1,
    ABI_DEFAULT_MEMORY = 0,
    ABI_INVALID_ARGUMENT = 2,
};

/* NULL on success. */
typedef struct OrtStatus *Status;
typedef struct OrtValue Value;
typedef struct OrtKernelInfo KernelInfo;
typedef struct OrtKernelContext KernelContext;
typedef struct OrtTensorTypeAndShapeInfo TensorInfo;
typedef struct OrtCustomOpDomain Domain;
typedef struct OrtSessionOptions SessionOptions;
typedef struct AbiOperator AbiOperator;

#define SKIP(from, to) void *unused_##from[to - from]

typedef struct {
    Status (*CreateStatus)(int code, const char *message);
    SKIP(1, 26);
    Status (*CreateCustomOpDomain)(const char *name, Domain **domain);
    Status (*CustomOpDomain_Add)(Domain *domain, const AbiOperator *added);
    Status (*AddCustomOpDomain)(SessionOptions *options, Domain *domain);
    SKIP(29, 51);
    Status (*GetTensorMutableData)(Value *value, void **data);
    SKIP(52, 60);
    Status (*GetTensorElementType)(const TensorInfo *info, int *type);
    Status (*GetDimensionsCount)(const TensorInfo *info, size_t *rank);
    Status (*GetDimensions)(const TensorInfo *info, int64_t *shape, size_t rank);
    SKIP(63, 65);
    Status (*GetTensorTypeAndShape)(const Value *value, TensorInfo **info);
    SKIP(66, 85);
    Status (*KernelInfoGetAttribute_float)(const KernelInfo *info, const char *name, float *value);
    Status (*KernelInfoGetAttribute_int64)(const KernelInfo *info, const char *name,
                                           int64_t *value);
    SKIP(87, 89);
    Status (*KernelContext_GetOutputCount)(const KernelContext *context, size_t *count);
    Status (*KernelContext_GetInput)(const KernelContext *context, size_t index,
                                     const Value **value);
    Status (*KernelContext_GetOutput)(KernelContext *context, size_t index, const int64_t *shape,
                                      size_t rank, Value **value);
    SKIP(92, 93);
    void (*ReleaseStatus)(Status status);
    SKIP(94, 99);
    void (*ReleaseTensorTypeAndShapeInfo)(TensorInfo *info);
    SKIP(100, 163);
    Status (*KernelInfoGetAttributeArray_int64)(const KernelInfo *info, const char *name,
                                                int64_t *values, size_t *count);
    SKIP(164, 230);
    Status (*KernelInfo_GetInputCount)(const KernelInfo *info, size_t *count);
    SKIP(231, 232);
    Status (*KernelInfo_GetInputName)(const KernelInfo *info, size_t index, char *name,
                                      size_t *size);
    SKIP(233, 238);
    Status (*GetSessionConfigEntry)(const SessionOptions *options, const char *key, char *value,
                                    size_t *size);
    SKIP(239, 249);
    Status (*KernelInfoGetConstantInput_tensor)(const KernelInfo *info, size_t index,
                                                int *is_constant, const Value **value);
} AbiApi;

#undef SKIP

typedef struct {
    const AbiApi *(*GetApi)(uint32_t version);
} AbiApiBase;

struct AbiOperator {
    uint32_t version;
    void *CreateKernel;
    const char *(*GetName)(const AbiOperator *self);
    const char *(*GetExecutionProviderType)(const AbiOperator *self);
    int (*GetInputType)(const AbiOperator *self, size_t index);
    size_t (*GetInputTypeCount)(const AbiOperator *self);
    int (*GetOutputType)(const AbiOperator *self, size_t index);
    size_t (*GetOutputTypeCount)(const AbiOperator *self);
    void *KernelCompute;
    void (*KernelDestroy)(void *kernel);
    int (*GetInputCharacteristic)(const AbiOperator *self, size_t index);
    int (*GetOutputCharacteristic)(const AbiOperator *self, size_t index);
    int (*GetInputMemoryType)(const AbiOperator *self, size_t index);
    int (*GetVariadicInputMinArity)(const AbiOperator *self);
    int (*GetVariadicInputHomogeneity)(const AbiOperator *self);
    int (*GetVariadicOutputMinArity)(const AbiOperator *self);
    int (*GetVariadicOutputHomogeneity)(const AbiOperator *self);
    Status (*CreateKernelV2)(const AbiOperator *self, const AbiApi *api, const KernelInfo *info,
                             void **kernel);
    Status (*KernelComputeV2)(void *kernel, KernelContext *context);
    void *InferOutputShapeFn;
    void *GetStartVersion;
    void *GetEndVersion;
    size_t (*GetMayInplace)(int **inputs, int **outputs);
    void (*ReleaseMayInplace)(int *inputs, int *outputs);
    void *GetAliasMap;
    void *ReleaseAliasMap;
};

#endif
