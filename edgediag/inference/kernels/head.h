/* The Head operator: the many tiny operators that end a network, as one list of steps.
 *
 * Each costs onnxruntime more to dispatch than to compute. Steps address one space of floats: the
 * constants, then the input, then each step's result in turn. README.md specifies them.
 */
#ifndef EDGEDIAG_HEAD_H
#define EDGEDIAG_HEAD_H

#include "block.h"

typedef enum {
    COPY,
    RELU,
    SIGMOID,
    SOFTMAX,
    NORMALISE,
    ADD,
    MULTIPLY,
    PRODUCT,
    STEP_KINDS
} StepKind;
enum { STEP_FIELDS = 10, MOST_HEAD_STEPS = 1024 };

typedef struct {
    const float *values;
    ptrdiff_t row_spacing, column_spacing;
} Matrix;

/* The result is [rows][columns]. A product's operands are [rows][inner] and [inner][columns]. */
struct Step {
    StepKind kind;
    ptrdiff_t rows, columns, inner;
    Matrix first, second;
    float *result;
};

typedef struct {
    const Path *path;
    float *constants;
    int64_t *fields;
    ptrdiff_t constant_count, step_count, inputs, outputs, scratch_words;
} Head;

/* As for blocks, a string says what was wrong. */
const char *head_create(const Tensor *constants, const int64_t *fields, size_t field_count,
                        int64_t inputs, const Path *path, Head **head);
void head_destroy(Head *head);
void head_run(const Head *head, const float *input, float *output, float *scratch);

#endif
