/* The head: the small operators that end a network, as a list of steps on matrices of floats. */
#ifndef EDGEDIAG_HEAD_H
#define EDGEDIAG_HEAD_H

#include "edgediag_blocks.h"

/* A block's output or its totals, as the head's input of [channels][steps] floats. */
typedef struct {
    Values units; /* What a code or a total stands for, in each channel. */
    int32_t source, result, channels, steps, spacing, zero;
    bool is_totals;
} Reading;

typedef enum {
    COPY,
    RELU,
    SIGMOID,
    SOFTMAX,
    NORMALISE,
    ADD,
    MULTIPLY_VALUES,
    PRODUCT,
    PRODUCT_IN_INTEGERS
} Kind;

/* Its spacings are in floats. */
typedef struct {
    const float *values;
    int32_t row_spacing, column_spacing;
} Matrix;

typedef struct {
    const Dense *weights;
    Values steps; /* Of each column. */
    int32_t scratch;
} Rounded;

/* The result is [rows][columns]. A product's operands are [rows][inner] and [inner][columns].
 * In integers, `rounded` stands for the second. */
typedef struct {
    Matrix first, second;
    float *result;
    const Rounded *rounded;
    uint16_t kind, rows;
    int32_t columns, inner;
} Step;

extern const Reading edgediag_readings[EDGEDIAG_READINGS];
extern const Step edgediag_steps[EDGEDIAG_STEPS];

void edgediag_run_step(const Step *step);

#endif
