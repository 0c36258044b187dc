#include "edgediag_head.h"

/* A row of floats becomes two rows of bytes: 15 bits in all. */
enum { ROWS_MULTIPLIED = TILE_ROWS == 3 ? 6 : 8, LARGEST_CODE = 127 * 256 };

static float *row_of(const Step *step, int row) { return step->result + row * step->columns; }

/* Returns what a unit of the low row stands for. */
static float split(const float *values, int spacing, int count, int8_t *high, int8_t *low) {
    float largest = 1e-30f;
    for (int index = 0; index < count; index++)
        if (!(magnitude(values[index * spacing]) <= largest))
            largest = magnitude(values[index * spacing]);
    const float gain = LARGEST_CODE / largest;
    for (int index = 0; index < count; index++) {
        const uint32_t code = (uint32_t)nearest(values[index * spacing] * gain);
        high[index] = (int8_t)((code + 128) >> 8);
        low[index] = (int8_t)code;
    }
    return largest / LARGEST_CODE;
}

static void multiply_in_integers(const Step *step) {
    const int length = step->rounded->weights->runs * step->rounded->weights->terms * TERM;
    int32_t *const sums = arena_at(step->rounded->scratch), *const staging =
                                                                sums + (step->columns + 3) / 4 * 4 *
                                                                           SUM_ROWS;
    int8_t *const codes = (int8_t *)staging + 6 * length;
    for (int first = 0; first < step->rows; first += ROWS_MULTIPLIED) {
        const int rows = smaller(ROWS_MULTIPLIED, step->rows - first);
        float units[ROWS_MULTIPLIED];
        for (int row = 0; row < rows; row++)
            units[row] = split(step->first.values + (first + row) * step->first.row_spacing,
                               step->first.column_spacing, step->inner, codes + 2 * row * length,
                               codes + (2 * row + 1) * length);
        edgediag_convolve(step->rounded->weights, codes, length, 2 * rows, sums, staging);
        for (int row = 0; row < rows; row++) {
            const int32_t *pair = sums + 2 * row;
            float *result = row_of(step, first + row);
            for (int column = 0; column < step->columns; column++, pair += SUM_ROWS)
                result[column] = (256 * (float)pair[0] + (float)pair[1]) * units[row] *
                                 value_of(step->rounded->steps, column);
        }
    }
}

static void softmax(float *row, int count) {
    float largest = row[0], total = 0;
    for (int index = 0; index < count; index++)
        if (row[index] > largest) largest = row[index];
    for (int index = 0; index < count; index++)
        total += row[index] =
            is_finite(row[index]) ? edgediag_exp(row[index] - largest) : row[index];
    for (int index = 0; index < count; index++) row[index] /= total;
}

static void normalise(float *row, int count, float epsilon) {
    float total = 0, squares = 0;
    for (int index = 0; index < count; index++) total += row[index];
    const float mean = total / (float)count;
    for (int index = 0; index < count; index++)
        squares += (row[index] - mean) * (row[index] - mean);
    const float gain = 1 / edgediag_sqrt(squares / (float)count + epsilon);
    for (int index = 0; index < count; index++) row[index] = (row[index] - mean) * gain;
}

/* Only the kinds that this head has are compiled. */
#define IS(wanted) (EDGEDIAG_STEP_KINDS >> (wanted) & 1 && step->kind == (wanted))
#define EACH_COLUMN(value)                                       \
    for (float *to = result; to < result + columns;              \
         to++, first += first_spacing, second += second_spacing) \
    *to = (value)

static void run_row(const Step *step, int row) {
    const int columns = step->columns, first_spacing = step->first.column_spacing,
              second_spacing = step->second.column_spacing;
    const float *first = step->first.values + row * step->first.row_spacing,
                *second = step->second.values;
    float *const result = row_of(step, row);
    if (IS(PRODUCT)) {
        for (int column = 0; column < columns; column++, second += second_spacing) {
            float sum = 0;
            for (int index = 0; index < step->inner; index++)
                sum += first[index * first_spacing] * second[index * step->second.row_spacing];
            result[column] = sum;
        }
        return;
    }
    second += row * step->second.row_spacing;
    if (IS(ADD))
        EACH_COLUMN(*first + *second);
    else if (IS(MULTIPLY_VALUES))
        EACH_COLUMN(*first * *second);
    else if (IS(RELU))
        EACH_COLUMN(*first < 0 ? 0 : *first);
    else if (IS(SIGMOID))
        EACH_COLUMN(sigmoid(*first));
    else
        EACH_COLUMN(*first);
    if (IS(SOFTMAX)) softmax(result, columns);
    if (IS(NORMALISE)) normalise(result, columns, *step->second.values);
}

void edgediag_run_step(const Step *step) {
    if (IS(PRODUCT_IN_INTEGERS))
        multiply_in_integers(step);
    else
        for (int row = 0; row < step->rows; row++) run_row(step, row);
}
