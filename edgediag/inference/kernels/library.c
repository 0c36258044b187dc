/* What the shared library exports: its paths, and the Block operator for onnxruntime. */
#include <pthread.h>
#include <string.h>

#include "node.h"

#define EXPORTED __attribute__((visibility("default")))

/* One for each path, so that sessions on different paths can live side by side. */
typedef struct {
    AbiOperator callbacks;
    const Path *path;
    Domain *domain;
} Operator;

static const char *name(const AbiOperator *self) { return "Block"; }
static const char *any_provider(const AbiOperator *self) { return NULL; }
static size_t input_count(const AbiOperator *self) { return INPUT_COUNT; }
static size_t output_count(const AbiOperator *self) { return OUTPUT_COUNT; }
static int output_type(const AbiOperator *self, size_t index) { return ABI_FLOAT; }
static int memory_type(const AbiOperator *self, size_t index) { return ABI_DEFAULT_MEMORY; }
static int not_variadic(const AbiOperator *self) { return 1; }

static int input_type(const AbiOperator *self, size_t index) {
    return index == DENSE_WEIGHTS || index == DEPTHWISE_WEIGHTS ? ABI_ANY_TYPE : ABI_FLOAT;
}

static int only_first_required(const AbiOperator *self, size_t index) {
    return index == 0 ? ABI_REQUIRED : ABI_OPTIONAL;
}

static Status create(const AbiOperator *self, const AbiApi *api, const KernelInfo *info,
                     void **node) {
    return node_create(api, info, ((const Operator *)self)->path, node);
}

static const AbiOperator CALLBACKS = {
    .version = ABI_VERSION,
    .GetName = name,
    .GetExecutionProviderType = any_provider,
    .GetInputType = input_type,
    .GetInputTypeCount = input_count,
    .GetOutputType = output_type,
    .GetOutputTypeCount = output_count,
    .GetInputCharacteristic = only_first_required,
    .GetOutputCharacteristic = only_first_required,
    .GetInputMemoryType = memory_type,
    .GetVariadicInputMinArity = not_variadic,
    .GetVariadicInputHomogeneity = not_variadic,
    .GetVariadicOutputMinArity = not_variadic,
    .GetVariadicOutputHomogeneity = not_variadic,
    .CreateKernelV2 = create,
    .KernelComputeV2 = node_run,
    .KernelDestroy = node_destroy,
};

/* Made on first use and kept: a domain must outlive every session that has it. */
static Status domain_of(const AbiApi *api, size_t index, const Path *path, Domain **domain) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Operator operators[MOST_PATHS];
    Operator *own = &operators[index];
    Status status = NULL;
    pthread_mutex_lock(&lock);
    if (!own->domain) {
        *own = (Operator){CALLBACKS, path, NULL};
        status = api->CreateCustomOpDomain("edgediag", domain);
        if (!status) status = api->CustomOpDomain_Add(*domain, &own->callbacks);
        if (!status) own->domain = *domain;
    }
    *domain = own->domain;
    pthread_mutex_unlock(&lock);
    return status;
}

/* The name of a path that this processor can run, best first, or NULL past the last. */
EXPORTED const char *edgediag_path_name(size_t index) {
    const Path *paths[MOST_PATHS];
    return index < usable_paths(paths) ? paths[index]->name : NULL;
}

/* Uses the path that the session's "edgediag.path" entry names, or without one the best. */
EXPORTED Status RegisterCustomOps(SessionOptions *options, const AbiApiBase *base) {
    const AbiApi *api = base->GetApi(ABI_VERSION);
    if (!api) return NULL; /* Too old an onnxruntime runs the functions' bodies instead. */
    char wanted[32] = "";
    size_t size = sizeof wanted;
    const Status unset = api->GetSessionConfigEntry(options, "edgediag.path", wanted, &size);
    if (unset) api->ReleaseStatus(unset);
    const Path *paths[MOST_PATHS];
    for (size_t index = 0, count = usable_paths(paths); index < count; index++) {
        if (*wanted && strcmp(wanted, paths[index]->name)) continue;
        Domain *domain;
        const Status status = domain_of(api, index, paths[index], &domain);
        return status ? status : api->AddCustomOpDomain(options, domain);
    }
    return api->CreateStatus(ABI_INVALID_ARGUMENT, "this processor cannot run that edgediag.path");
}
