/* The steps of a head that are worth doing in vectors. */
#include "head.h"

enum { PRODUCT_ROWS = 4, PRODUCT_REGISTERS = 3 };

/* Up to a register of a row, from `column` on. Its columns are adjacent, or all the same one. */
INLINE Floats load_matrix(Matrix matrix, ptrdiff_t row, ptrdiff_t column, ptrdiff_t columns) {
    const float *values = matrix.values + row * matrix.row_spacing;
    return matrix.column_spacing ? load_part(values + column, 0, columns - column)
                                 : floats_splat(*values);
}

INLINE float sum_of_lanes(Floats values) {
    typedef float Four __attribute__((vector_size(16)));
    Four fours[LANES / 4];
    memcpy(fours, &values, sizeof values);
    UNROLLED
    for (int index = 1; index < LANES / 4; index++) fours[0] += fours[index];
    return (fours[0][0] + fours[0][1]) + (fours[0][2] + fours[0][3]);
}

/* A tile of a product. Only its last register may be partly outside the result. */
INLINE void product_tile(Step step, ptrdiff_t first_row, int rows, ptrdiff_t column, int registers,
                         ptrdiff_t width) {
    Floats sums[PRODUCT_ROWS][PRODUCT_REGISTERS] = {0};
    const float *values = step.first.values + first_row * step.first.row_spacing;
    const float *factors = step.second.values + column;
    for (ptrdiff_t index = 0; index < step.inner; index++, factors += step.second.row_spacing) {
        UNROLLED
        for (int row = 0; row < rows; row++) {
            const Floats value = floats_splat(values[row * step.first.row_spacing + index]);
            UNROLLED
            for (int part = 0; part < registers; part++)
                sums[row][part] =
                    floats_fma(value, load_part(factors, part, width), sums[row][part]);
        }
    }
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int part = 0; part < registers; part++)
            store_part(step.result + (first_row + row) * step.columns + column, part, width,
                       sums[row][part]);
    }
}

INLINE void product_rows(Step step, ptrdiff_t row, int rows) {
    const ptrdiff_t wide = PRODUCT_REGISTERS * LANES;
    ptrdiff_t column = 0;
    for (; column + wide <= step.columns; column += wide)
        product_tile(step, row, rows, column, PRODUCT_REGISTERS, wide);
    for (; column < step.columns; column += LANES)
        product_tile(step, row, rows, column, 1, step.columns - column);
}

/* With a single column, the lanes go along the sum instead. */
INLINE void product_column(Step step) {
    const Matrix factors = {step.second.values, 0, 1};
    for (ptrdiff_t row = 0; row < step.rows; row++) {
        Floats sums = floats_splat(0);
        for (ptrdiff_t index = 0; index < step.inner; index += LANES)
            sums = floats_fma(load_matrix(step.first, row, index, step.inner),
                              load_matrix(factors, 0, index, step.inner), sums);
        step.result[row] = sum_of_lanes(sums);
    }
}

INLINE void normalise_row(Step step, ptrdiff_t row) {
    const ptrdiff_t columns = step.columns;
    float *result = step.result + row * columns;
    Floats total = floats_splat(0), squares = total;
    for (ptrdiff_t column = 0; column < columns; column += LANES)
        total += load_matrix(step.first, row, column, columns);
    const float mean = sum_of_lanes(total) / (float)columns;
    for (ptrdiff_t column = 0; column < columns; column += LANES) {
        store_part(result + column, 0, columns - column,
                   load_matrix(step.first, row, column, columns) - mean);
        const Floats centred = load_part(result + column, 0, columns - column);
        squares = floats_fma(centred, centred, squares);
    }
    const float gain = 1 / sqrtf(sum_of_lanes(squares) / (float)columns + *step.second.values);
    for (ptrdiff_t column = 0; column < columns; column += LANES)
        store_part(result + column, 0, columns - column,
                   load_part(result + column, 0, columns - column) * gain);
}

INLINE void map_values(Step step, StepKind kind) {
    for (ptrdiff_t row = 0; row < step.rows; row++)
        for (ptrdiff_t column = 0; column < step.columns; column += LANES) {
            Floats values = load_matrix(step.first, row, column, step.columns);
            if (kind == ADD) values += load_matrix(step.second, row, column, step.columns);
            if (kind == MULTIPLY) values *= load_matrix(step.second, row, column, step.columns);
            if (kind == RELU) values = floats_leaky(values, floats_splat(0));
            if (kind == SIGMOID) values = sigmoid(values);
            store_part(step.result + row * step.columns + column, 0, step.columns - column, values);
        }
}

INLINE bool multiply_matrices(Step step) {
    if (step.first.column_spacing != 1) return false;
    if (step.columns == 1 && step.second.row_spacing == 1) {
        product_column(step);
        return true;
    }
    if (step.second.column_spacing != 1) return false;
    ptrdiff_t row = 0;
    for (; row + PRODUCT_ROWS <= step.rows; row += PRODUCT_ROWS)
        product_rows(step, row, PRODUCT_ROWS);
    for (; row < step.rows; row++) product_rows(step, row, 1);
    return true;
}

static bool run_step(const Step *step) {
    if (step->first.column_spacing > 1 || step->second.column_spacing > 1) return false;
    switch (step->kind) {
        case COPY:
            map_values(*step, COPY);
            return true;
        case RELU:
            map_values(*step, RELU);
            return true;
        case SIGMOID:
            map_values(*step, SIGMOID);
            return true;
        case ADD:
            map_values(*step, ADD);
            return true;
        case MULTIPLY:
            map_values(*step, MULTIPLY);
            return true;
        case PRODUCT:
            return multiply_matrices(*step);
        case NORMALISE:
            if (!step->first.column_spacing) return false;
            for (ptrdiff_t row = 0; row < step->rows; row++) normalise_row(*step, row);
            return true;
        default:
            return false;
    }
}
