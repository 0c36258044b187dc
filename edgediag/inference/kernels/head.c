#include "head.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { KIND, ROWS, COLUMNS, INNER, FIRST, SECOND = FIRST + 3 };
enum { LONGEST_SIDE = 1 << 14, MOST_VALUES = 1 << 24 };

/* Whether a matrix lies wholly in the constants, or wholly in what has been written so far. */
static bool is_readable(const int64_t *view, int64_t rows, int64_t columns, int64_t constants,
                        int64_t end) {
    for (int index = 0; index < 3; index++)
        if (!within(view[index], 0, 2 * MOST_VALUES)) return false;
    return view[0] + (rows - 1) * view[1] + (columns - 1) * view[2] <
           (view[0] < constants ? constants : end);
}

static const char *check_step(const int64_t *step, int64_t constants, int64_t end) {
    const int64_t kind = step[KIND], rows = step[ROWS], columns = step[COLUMNS],
                  inner = step[INNER];
    if (!within(kind, 0, STEP_KINDS - 1) || !within(rows, 1, LONGEST_SIDE) ||
        !within(columns, 1, LONGEST_SIDE) || !within(inner, 1, LONGEST_SIDE) ||
        rows * columns * inner > MOST_VALUES)
        return "a step's kind or size is out of range";
    const bool readable =
        is_readable(step + FIRST, rows, kind == PRODUCT ? inner : columns, constants, end) &&
        is_readable(step + SECOND, kind == PRODUCT ? inner : rows, columns, constants, end);
    return readable ? NULL : "a step reads values that do not exist";
}

const char *head_create(const Tensor *constants, const int64_t *fields, size_t field_count,
                        int64_t inputs, const Path *path, Head **created) {
    const int64_t count = constants->shape[0];
    if (!constants->data || constants->element != FLOATS || constants->rank != 1 ||
        !within(count, 1, MOST_VALUES))
        return "the constants are not a vector of floats";
    if (field_count % STEP_FIELDS ||
        !within((int64_t)(field_count / STEP_FIELDS), 1, MOST_HEAD_STEPS) ||
        !within(inputs, 1, MOST_VALUES))
        return "the number of steps or inputs is out of range";
    int64_t written = inputs, outputs = 0;
    for (const int64_t *step = fields; step < fields + field_count; step += STEP_FIELDS) {
        const char *fault = check_step(step, count, count + written);
        if (fault) return fault;
        outputs = step[ROWS] * step[COLUMNS];
        if ((written += outputs) > MOST_VALUES) return "the steps' results are too large";
    }
    Head *head = malloc(sizeof *head);
    if (!head) return OUT_OF_MEMORY;
    *head = (Head){
        .path = path,
        .constants = malloc((size_t)count * sizeof(float)),
        .fields = malloc(field_count * sizeof *fields),
        .constant_count = count,
        .step_count = (ptrdiff_t)(field_count / STEP_FIELDS),
        .inputs = inputs,
        .outputs = outputs,
        .scratch_words = written,
    };
    if (!head->constants || !head->fields) {
        head_destroy(head);
        return OUT_OF_MEMORY;
    }
    memcpy(head->constants, constants->data, (size_t)count * sizeof(float));
    memcpy(head->fields, fields, field_count * sizeof *fields);
    *created = head;
    return NULL;
}

void head_destroy(Head *head) {
    if (!head) return;
    free(head->constants);
    free(head->fields);
    free(head);
}

static float at(Matrix matrix, ptrdiff_t row, ptrdiff_t column) {
    return matrix.values[row * matrix.row_spacing + column * matrix.column_spacing];
}

static float value_of(const Step *step, ptrdiff_t row, ptrdiff_t column) {
    if (step->kind == PRODUCT) {
        float sum = 0;
        for (ptrdiff_t index = 0; index < step->inner; index++)
            sum += at(step->first, row, index) * at(step->second, index, column);
        return sum;
    }
    const float value = at(step->first, row, column);
    switch (step->kind) {
        case RELU:
            return value < 0 ? 0 : value;
        case SIGMOID:
            return 1 / (1 + expf(-value));
        case ADD:
            return value + at(step->second, row, column);
        case MULTIPLY:
            return value * at(step->second, row, column);
        default:
            return value;
    }
}

static void softmax(float *row, ptrdiff_t count) {
    float largest = row[0], total = 0;
    for (ptrdiff_t index = 0; index < count; index++)
        largest = row[index] > largest ? row[index] : largest;
    for (ptrdiff_t index = 0; index < count; index++)
        total += row[index] = expf(row[index] - largest);
    for (ptrdiff_t index = 0; index < count; index++) row[index] /= total;
}

static void normalise(float *row, ptrdiff_t count, float epsilon) {
    float total = 0, squares = 0;
    for (ptrdiff_t index = 0; index < count; index++) total += row[index];
    for (ptrdiff_t index = 0; index < count; index++) {
        row[index] -= total / (float)count;
        squares += row[index] * row[index];
    }
    for (ptrdiff_t index = 0; index < count; index++)
        row[index] /= sqrtf(squares / (float)count + epsilon);
}

/* Any step in plain C: the reference, and what runs where a vector path declines. */
static void run_plainly(const Step *step) {
    for (ptrdiff_t row = 0; row < step->rows; row++) {
        float *result = step->result + row * step->columns;
        if (step->kind == COPY)
            for (ptrdiff_t column = 0; column < step->columns; column++)
                result[column] = at(step->first, row, column);
        else
            for (ptrdiff_t column = 0; column < step->columns; column++)
                result[column] = value_of(step, row, column);
        if (step->kind == SOFTMAX) softmax(result, step->columns);
        if (step->kind == NORMALISE) normalise(result, step->columns, *step->second.values);
    }
}

static Matrix matrix_of(const Head *head, const int64_t *view, const float *scratch) {
    const ptrdiff_t past = view[0] - head->constant_count;
    return (Matrix){past < 0 ? head->constants + view[0] : scratch + past, view[1], view[2]};
}

void head_run(const Head *head, const float *input, float *output, float *scratch) {
    memcpy(scratch, input, (size_t)head->inputs * sizeof(float));
    float *next = scratch + head->inputs;
    for (ptrdiff_t index = 0; index < head->step_count; index++) {
        const int64_t *fields = head->fields + index * STEP_FIELDS;
        const Step step = {
            .kind = (StepKind)fields[KIND],
            .rows = fields[ROWS],
            .columns = fields[COLUMNS],
            .inner = fields[INNER],
            .first = matrix_of(head, fields + FIRST, scratch),
            .second = matrix_of(head, fields + SECOND, scratch),
            .result = next,
        };
        if (!head->path->run_step || !head->path->run_step(&step)) run_plainly(&step);
        next += step.rows * step.columns;
    }
    memcpy(output, next - head->outputs, (size_t)head->outputs * sizeof(float));
}
