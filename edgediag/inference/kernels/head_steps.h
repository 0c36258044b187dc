/* The steps of a head that are worth doing in vectors. */
#include "head.h"

enum {
    PRODUCT_ROWS = HALF_TILE,
    PRODUCT_REGISTERS = 3,
    WIDEST_PRODUCT = 48 / LANES < 12 ? 48 / LANES : 12
};

/* Runs `statement` for each register of a row, with `column` and `width` set. In all but the last,
 * the width is a constant. */
#define EACH_REGISTER(columns, statement)                      \
    do {                                                       \
        ptrdiff_t column = 0;                                  \
        for (; column + LANES <= (columns); column += LANES) { \
            const ptrdiff_t width = LANES;                     \
            statement;                                         \
        }                                                      \
        const ptrdiff_t width = (columns) - column;            \
        if (width) statement;                                  \
    } while (0)

/* Runs `statement` for `count` rows from `first` on: `size` of them while it can, and then one. */
#define EACH_GROUP(rows, size, statement)                                                  \
    do {                                                                                   \
        ptrdiff_t first = 0;                                                               \
        for (const int count = (size); first + count <= (rows); first += count) statement; \
        for (const int count = 1; first < (rows); first++) statement;                      \
    } while (0)

INLINE const float *row_of(Matrix matrix, ptrdiff_t row) {
    return matrix.values + row * matrix.row_spacing;
}

INLINE float sum_of_lanes(Floats values) {
    typedef float Four __attribute__((vector_size(16)));
    Four fours[LANES / 4];
    memcpy(fours, &values, sizeof values);
    EACH(index, LANES / 4 - 1) fours[0] += fours[index + 1];
    return (fours[0][0] + fours[0][1]) + (fours[0][2] + fours[0][3]);
}

/* A tile of a product. Only its last register may be partly outside the result. */
INLINE void product_tile(Step step, ptrdiff_t first_row, int rows, ptrdiff_t column, int registers,
                         ptrdiff_t width) {
    Floats sums[PRODUCT_ROWS][WIDEST_PRODUCT];
    EACH(row, rows)
        EACH(part, registers) sums[row][part] = floats_splat(0);
    const float *values = row_of(step.first, first_row);
    const float *factors = step.second.values + column;
    for (ptrdiff_t index = 0; index < step.inner; index++, factors += step.second.row_spacing) {
        Floats loaded[WIDEST_PRODUCT];
        EACH(part, registers) loaded[part] = load_part(factors, part, width);
        EACH(turn, divide_up(rows, 4)) {
            float some[4];
            EACH(row, smaller(rows, 4))
                some[row] = values[(4 * turn + row) * step.first.row_spacing + index];
            EACH(row, smaller(rows, 4))
                EACH(part, registers)
                    sums[4 * turn + row][part] =
                        floats_fma_by(loaded[part], some[row], sums[4 * turn + row][part]);
        }
    }
    EACH(row, rows) {
        EACH(part, registers)
            store_part(step.result + (first_row + row) * step.columns + column, part, width,
                       sums[row][part]);
    }
}

INLINE void product_rows(Step step, ptrdiff_t row, int rows) {
    const ptrdiff_t wide = PRODUCT_REGISTERS * LANES, widest = WIDEST_PRODUCT * LANES;
    ptrdiff_t column = 0;
    for (; rows == 1 && column + widest <= step.columns; column += widest)
        product_tile(step, row, rows, column, WIDEST_PRODUCT, widest);
    for (; column + wide <= step.columns; column += wide)
        product_tile(step, row, rows, column, PRODUCT_REGISTERS, wide);
    for (; column < step.columns; column += LANES)
        product_tile(step, row, rows, column, 1, step.columns - column);
}

/* With a single column, the lanes go along the sum instead. */
INLINE void product_column(Step step, ptrdiff_t first_row, int rows) {
    Floats sums[PRODUCT_ROWS] = {0};
    EACH_REGISTER(step.inner, {
        const Floats factors = load_part(step.second.values + column, 0, width);
        Floats values[PRODUCT_ROWS];
        EACH(row, rows)
            values[row] = load_part(row_of(step.first, first_row + row) + column, 0, width);
        EACH(row, rows) sums[row] = floats_fma(values[row], factors, sums[row]);
    });
    EACH(row, rows) step.result[first_row + row] = sum_of_lanes(sums[row]);
}

/* Each sum is a chain of waits, so several rows go side by side. */
INLINE void normalise_rows(Step step, ptrdiff_t first_row, int rows) {
    const ptrdiff_t columns = step.columns;
    const float share = 1 / (float)columns;
    float *result = step.result + first_row * columns, factors[PRODUCT_ROWS];
    Floats totals[PRODUCT_ROWS] = {0}, squares[PRODUCT_ROWS] = {0}, values[PRODUCT_ROWS];
    EACH_REGISTER(columns, EACH(row, rows) totals[row] +=
                           load_part(row_of(step.first, first_row + row) + column, 0, width));
    EACH(row, rows) factors[row] = sum_of_lanes(totals[row]) * share;
    EACH_REGISTER(columns, {
        EACH(row, rows)
            values[row] =
                load_part(row_of(step.first, first_row + row) + column, 0, width) - factors[row];
        EACH(row, rows) store_part(result + row * columns + column, 0, width, values[row]);
        if (width < LANES)
            EACH(row, rows) values[row] = load_part(result + row * columns + column, 0, width);
        EACH(row, rows) squares[row] = floats_fma(values[row], values[row], squares[row]);
    });
    EACH(row, rows)
        factors[row] = 1 / sqrtf(sum_of_lanes(squares[row]) * share + *step.second.values);
    EACH_REGISTER(columns, {
        EACH(row, rows)
            values[row] = load_part(result + row * columns + column, 0, width) * factors[row];
        EACH(row, rows) store_part(result + row * columns + column, 0, width, values[row]);
    });
}

INLINE Floats map(StepKind kind, Floats first, Floats second) {
    if (kind == SIGMOID) sigmoid(&first, 1);
    return kind == ADD        ? first + second
           : kind == MULTIPLY ? first * second
           : kind == RELU     ? floats_at_least(first, floats_splat(0))
                              : first;
}

/* A row whose columns are adjacent. If they are all the same one, a register's worth in `copies`.
 */
INLINE const float *loadable_row(Matrix matrix, ptrdiff_t row, float copies[LANES]) {
    if (matrix.column_spacing) return row_of(matrix, row);
    floats_store(copies, floats_splat(*row_of(matrix, row)));
    return copies;
}

INLINE void map_rows(Step step, StepKind kind, ptrdiff_t first_row, int rows) {
    const bool is_binary = kind == ADD || kind == MULTIPLY;
    float copies[2][PRODUCT_ROWS][LANES], *result = step.result + first_row * step.columns;
    const float *firsts[PRODUCT_ROWS], *seconds[PRODUCT_ROWS];
    Floats values[PRODUCT_ROWS], others[PRODUCT_ROWS] = {0};
    EACH(row, rows) firsts[row] = loadable_row(step.first, first_row + row, copies[0][row]);
    EACH(row, rows * is_binary)
        seconds[row] = loadable_row(step.second, first_row + row, copies[1][row]);
    EACH_REGISTER(step.columns, {
        EACH(row, rows)
            values[row] = load_part(firsts[row] + column * step.first.column_spacing, 0, width);
        EACH(row, rows * is_binary)
            others[row] = load_part(seconds[row] + column * step.second.column_spacing, 0, width);
        EACH(row, rows) values[row] = map(kind, values[row], others[row]);
        EACH(row, rows) store_part(result + row * step.columns + column, 0, width, values[row]);
    });
}

INLINE void map_values(Step step, StepKind kind) {
    if (step.columns == 1 && step.first.row_spacing <= 1 && step.second.row_spacing <= 1)
        step = (Step){kind,
                      1,
                      step.rows,
                      1,
                      {step.first.values, 0, step.first.row_spacing},
                      {step.second.values, 0, step.second.row_spacing},
                      step.result};
    EACH_GROUP(step.rows, kind == SIGMOID ? 1 : 4, map_rows(step, kind, first, count));
}

INLINE bool multiply_matrices(Step step) {
    if (step.first.column_spacing != 1) return false;
    if (step.columns == 1 && step.second.row_spacing == 1)
        EACH_GROUP(step.rows, PRODUCT_ROWS, product_column(step, first, count));
    else if (step.second.column_spacing == 1)
        EACH_GROUP(step.rows, PRODUCT_ROWS, product_rows(step, first, count));
    else
        return false;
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
            EACH_GROUP(step->rows, PRODUCT_ROWS, normalise_rows(*step, first, count));
            return true;
        default:
            return false;
    }
}
