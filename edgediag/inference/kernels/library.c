/* What the shared library exports: its paths, and our operators for onnxruntime. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "node_kind.h"

#define EXPORTED __attribute__((visibility("default")))

/* One for each name and each path, so that sessions on different paths can live side by
 * side. */
typedef struct {
    AbiOperator callbacks;
    const NodeKind *kind;
    const Path *path;
    char name[24];
} Operator;

static const NodeKind *kind_of(const AbiOperator *self) { return ((const Operator *)self)->kind; }

static const char *name(const AbiOperator *self) { return ((const Operator *)self)->name; }
static const char *any_provider(const AbiOperator *self) { return NULL; }
static size_t input_count(const AbiOperator *self) { return kind_of(self)->inputs; }
static size_t output_count(const AbiOperator *self) { return kind_of(self)->outputs; }
static int memory_type(const AbiOperator *self, size_t index) { return ABI_DEFAULT_MEMORY; }
static int not_variadic(const AbiOperator *self) { return 1; }

static int input_type(const AbiOperator *self, size_t index) {
    return kind_of(self)->inputs_of_any_type >> index & 1 ? ABI_ANY_TYPE : ABI_FLOAT;
}

static int output_type(const AbiOperator *self, size_t index) {
    return index == 0 && kind_of(self)->gives_codes ? ABI_UINT8 : ABI_FLOAT;
}

static int only_first_required(const AbiOperator *self, size_t index) {
    return index == 0 ? ABI_REQUIRED : ABI_OPTIONAL;
}

/* Where nothing else needs the input, writing the output over it halves the cache that is used. */
static size_t first_in_place(int **inputs, int **outputs) {
    static int first = 0;
    *inputs = *outputs = &first;
    return 1;
}

static void keep(int *inputs, int *outputs) {}

static Status create(const AbiOperator *self, const AbiApi *api, const KernelInfo *info,
                     void **node) {
    return kind_of(self)->create(api, info, ((const Operator *)self)->path, node);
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
    .GetMayInplace = first_in_place,
    .ReleaseMayInplace = keep,
};

static const NodeKind *const KINDS[] = {&BLOCK_NODE, &CODES_NODE, &HEAD_NODE};
enum { KIND_COUNT = sizeof KINDS / sizeof *KINDS };

static Status create_domain(const AbiApi *api, const Path *path, int copies, Domain **created) {
    Operator *operators = calloc(KIND_COUNT * copies, sizeof *operators);
    if (!operators) return refuse(api, OUT_OF_MEMORY);
    Domain *domain;
    TRY(api->CreateCustomOpDomain("edgediag", &domain));
    for (size_t index = 0; index < KIND_COUNT; index++) {
        const NodeKind *kind = KINDS[index];
        for (int copy = 0; copy < kind->copies && copy < copies; copy++) {
            Operator *added = operators++;
            *added = (Operator){.callbacks = CALLBACKS, .kind = kind, .path = path};
            snprintf(added->name, sizeof added->name, "%s%d", kind->name, copy);
            added->callbacks.KernelComputeV2 = kind->run;
            added->callbacks.KernelDestroy = kind->destroy;
            TRY(api->CustomOpDomain_Add(domain, &added->callbacks));
        }
    }
    *created = domain;
    return NULL;
}

/* Made on first use and kept: a domain must outlive every session that has it. */
static Status domain_of(const AbiApi *api, size_t index, const Path *path, int copies,
                        Domain **domain) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Domain *domains[MOST_PATHS][MOST_COPIES];
    Domain **kept = &domains[index][copies - 1];
    pthread_mutex_lock(&lock);
    const Status status = *kept ? NULL : create_domain(api, path, copies, kept);
    *domain = *kept;
    pthread_mutex_unlock(&lock);
    return status;
}

/* The name of a path that this processor can run, best first, or NULL past the last. */
EXPORTED const char *edgediag_path_name(size_t index) {
    const Path *paths[MOST_PATHS];
    return index < usable_paths(paths) ? paths[index]->name : NULL;
}

enum { ENTRY_SIZE = 32 };

/* Leaves `text` as it is if the session has no such entry. */
static void read_entry(const AbiApi *api, SessionOptions *options, const char *key, char *text) {
    size_t size = ENTRY_SIZE;
    const Status unset = api->GetSessionConfigEntry(options, key, text, &size);
    if (unset) api->ReleaseStatus(unset);
}

/* Uses the path that the session's "edgediag.path" entry names, or without one the best. Each
 * operator costs a session some 60 kB, so "edgediag.copies" may say how many of a kind it needs. */
EXPORTED Status RegisterCustomOps(SessionOptions *options, const AbiApiBase *base) {
    const AbiApi *api = base->GetApi(ABI_VERSION);
    if (!api) return NULL; /* Too old an onnxruntime runs the functions' bodies instead. */
    char wanted[ENTRY_SIZE] = "", needed[ENTRY_SIZE] = "";
    read_entry(api, options, "edgediag.path", wanted);
    read_entry(api, options, "edgediag.copies", needed);
    const long asked = strtol(needed, NULL, 10);
    const int copies = asked > 0 && asked < MOST_COPIES ? (int)asked : MOST_COPIES;
    const Path *paths[MOST_PATHS];
    for (size_t index = 0, count = usable_paths(paths); index < count; index++) {
        if (*wanted && strcmp(wanted, paths[index]->name)) continue;
        Domain *domain;
        const Status status = domain_of(api, index, paths[index], copies, &domain);
        return status ? status : api->AddCustomOpDomain(options, domain);
    }
    return api->CreateStatus(ABI_INVALID_ARGUMENT, "this processor cannot run that edgediag.path");
}
