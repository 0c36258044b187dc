/* The three inner loops, which each path has its own form of. All give the same integers.
 *
 * The assembly reads these structures by offset, so their order matters.
 */
#ifndef EDGEDIAG_KERNELS_H
#define EDGEDIAG_KERNELS_H

#include "edgediag_core.h"

/* A term is 16 products. A dense convolution leaves its sums as [outputs][SUM_ROWS]. */
enum { TERM = 16, SUM_ROWS = 16, FILTER_ROWS = 64 };
#ifdef EDGEDIAG_DSP
enum { TILE_ROWS = 3, TILE_OUTPUTS = 2, ROWS_FILTERED = 59 };
#else
enum { TILE_ROWS = 2, TILE_OUTPUTS = 4, ROWS_FILTERED = FILTER_ROWS };
#endif

/* ---- A dense convolution, at TILE_ROWS steps ---- */

/* The part of a sum in which a tile's weights are not all zero: its offset in bytes, and its runs.
 * With DSP instructions, the offset is in the staged input and the count is of terms. */
typedef struct {
    int32_t offset, count;
} Span;

typedef struct Dense Dense;
typedef void Multiply(const Dense *layer, const int8_t *const rows[TILE_ROWS], int32_t *sums,
                      int32_t *staging);

/* Each sum reads `runs` of `terms`, which begin `run_spacing` bytes apart. */
struct Dense {
    const void *weights; /* Tile after tile, and of each only its span. */
    const Span *spans;
    int32_t span_spacing; /* In bytes: 0 if all the tiles have the same. */
    int32_t tiles, runs, terms, run_spacing;
    Multiply *multiply;
};

/* ---- A depthwise convolution, of up to ROWS_FILTERED steps of some channels ---- */

typedef struct {
    const int8_t *taps;    /* [channels][tap_spacing], with zeros after each channel's last. */
    const int8_t *samples; /* [channels][spacing] */
    int32_t *sums;         /* [channels][FILTER_ROWS] */
    int32_t channels, rows, spacing, tap_spacing;
    int32_t *staging;
    int32_t tap_count, stride;
} Filtering;

typedef void Filter(const Filtering *job);

/* ---- From sums to codes, a channel at a time ----
 *
 * Values are codes times 65536, and wrap around in 32 bits:
 *     value  = shift + sum * gain + min(sum, knee) * bend + (residual - residual_zero) * weight
 *     value += min(8 * value - last_knee, 0) * last_bend / 65536, rounded down
 *     code   = the sum or the maximum of `pool` values / 65536, rounded down and held to a byte
 * With no output, only the total is wanted, and its codes are not held to a byte.
 *
 * Each channel has up to three words: its knee, its gains and its shift. With no knee, the gains
 * are just the gain. Otherwise the bend is their upper half, and the gain their lower.
 */

/* A kernel may change `channel_count`. */
typedef struct {
    const int32_t *sums;    /* NULL in a block with no convolution. */
    int8_t *output;         /* Or NULL. */
    const int8_t *residual; /* Or NULL. */
    int32_t spacing;        /* Of the output's rows. */
    const int32_t *channels;
    int32_t output_channel_spacing, residual_channel_spacing, residual_zero;
    const int32_t *weights;
    int32_t last_knee;
    int16_t last_bend, rows; /* Rows of the output. */
    int32_t channel_count;
    int32_t sum_channel_spacing; /* In bytes. */
    int32_t *totals;             /* Of each channel's codes, or NULL. */
    int32_t residual_spacing, pool, pools_maximum, channel_words;
} Finishing;

typedef void Finish(Finishing *job);

/* Of `rows` that lie `spacing` apart. A move is to a lower place, and may run on to a whole word.
 */
void edgediag_fill_rows(int8_t *to, int value, int count, int rows, int spacing);
void edgediag_move_rows(int8_t *to, const int8_t *from, int count, int rows, int spacing);

/* These take any job. */
Filter edgediag_filter_plainly;
Finish edgediag_finish_plainly;

/* The others are made only in the forms that edgediag_plan.h lists. */
#ifdef EDGEDIAG_HELIUM
#define MULTIPLY(terms, has_runs) edgediag_multiply_##terms##_##has_runs
#define DECLARE_MULTIPLY(terms, has_runs) Multiply MULTIPLY(terms, has_runs);
EDGEDIAG_EACH_MULTIPLY(DECLARE_MULTIPLY)
#else
#define MULTIPLY(terms, has_runs) edgediag_multiply
Multiply edgediag_multiply;
#endif

#ifdef EDGEDIAG_TUNED
Filter edgediag_filter_three, edgediag_filter_long;
#define FILTER(form) edgediag_filter_##form
#define FINISH(sums, residual, last, ending, pool, maximum) \
    edgediag_finish_##sums##residual##last##ending##pool##maximum
#define DECLARE_FINISH(...) Finish FINISH(__VA_ARGS__);
EDGEDIAG_EACH_FINISH(DECLARE_FINISH)
#else
#define FILTER(form) edgediag_filter_plainly
#define FINISH(...) edgediag_finish_plainly
#endif

#endif
