/* Random heads: one step of any kind, at any size, on operands laid out in any way. */
#include <math.h>

#include "cases.h"
#include "head.h"

static const int64_t BAD_FIELDS[] = {-1, 0, 1, 2, 8, 99, 1 << 14, 1 << 24, INT64_MAX, INT64_MIN};

static float *random_floats(int64_t count) {
    float *values = buffer(count * sizeof(float));
    for (int64_t index = 0; index < count; index++)
        values[index] = (float)between(-3000, 3000) / 1000;
    return values;
}

/* Dense, transposed, repeated or overlapping. Returns how many values it spans. */
static int64_t random_view(int64_t rows, int64_t columns, int64_t *view) {
    const int64_t spacings[][2] = {{columns, 1}, {columns, 1}, {1, rows}, {0, 1},
                                   {1, 0},       {0, 0},       {2, 1}};
    const int64_t *chosen = spacings[between(0, 6)];
    view[1] = chosen[0];
    view[2] = chosen[1];
    return (rows - 1) * view[1] + (columns - 1) * view[2] + 1;
}

bool try_head(const Path **paths, size_t count, bool damages) {
    const int64_t kind = between(0, STEP_KINDS - 1), rows = between(1, 18);
    const int64_t columns = between(0, 4) ? between(1, 70) : 1, inner = between(1, 40);
    int64_t step[STEP_FIELDS] = {kind, rows, columns, kind == PRODUCT ? inner : 1};
    const int64_t inputs = random_view(rows, kind == PRODUCT ? inner : columns, step + 4);
    const int64_t constants = random_view(kind == PRODUCT ? inner : rows, columns, step + 7);
    step[4] = constants;
    float *input = random_floats(inputs), *stored = random_floats(constants);
    if (kind == NORMALISE) stored[0] = 0.01f;
    if (kind == SIGMOID || kind == SOFTMAX) input[0] = between(0, 1) ? 1e30f : -1e30f;
    if (damages) step[between(0, STEP_FIELDS - 1)] = BAD_FIELDS[between(0, 9)];
    const Tensor tensor = {.data = stored, .rank = 1, .shape = {constants}};
    const float *expected = NULL;
    for (size_t index = count; index--;) {
        Head *head;
        if (head_create(&tensor, step, STEP_FIELDS, inputs, paths[index], &head)) return damages;
        const ptrdiff_t outputs = head->outputs;
        float *output = buffer(outputs * sizeof(float));
        head_run(head, input, output, buffer(head->scratch_words * sizeof(float)));
        head_destroy(head);
        expected = expected ? expected : output;
        for (ptrdiff_t value = 0; !damages && value < outputs; value++)
            if (!(fabsf(output[value] - expected[value]) <= 1e-4f)) return false;
    }
    return true;
}
