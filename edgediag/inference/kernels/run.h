/* A whole block, written once for every vector layer. Each path's file ends by including this.
 *
 * The work goes a column of channels at a time, so that what passes between the convolutions stays
 * in the cache. Nothing is written but the call's own memory: any number can run at once.
 */
#include <math.h>

#include "tile.h"
#include "long_tile.h"

#include "dense.h"
#include "depthwise.h"
#include "finish.h"
#include "head_steps.h"

/* Features are finished this many steps at a time, while they are still in the nearest cache. */
enum { PIECE_STEPS = 64 };

/* A call, and the memory that it works in. */
typedef struct {
    const Block *block;
    const Call *call;
    Planes layout;
    ptrdiff_t channels, piece_steps;
    Word *planes, *codes;
    int32_t *dense_offsets, *depthwise_offsets;
    float *weights, *totals;
    float *pieces[TILE_COLUMNS]; /* Features on their way to being finished. */
    float *padded[TILE_COLUMNS]; /* Whole columns on their way to the depthwise convolution. */
} Work;

/* Takes the next `words` of memory, or without memory only counts them. */
static void *carve(Word *memory, ptrdiff_t *used, ptrdiff_t words) {
    *used += round_up(words, COLUMN);
    return memory ? memory + *used - round_up(words, COLUMN) : NULL;
}

static ptrdiff_t lay_out(Work *work, Word *memory) {
    const Block *block = work->block;
    const Convolution *depthwise = &block->depthwise;
    const ptrdiff_t rows = padded_rows(depthwise, work->call->feature_steps);
    const ptrdiff_t written = depthwise->left + round_up(work->call->dense_steps, ROW_MULTIPLE);
    ptrdiff_t used = 0;
    work->dense_offsets = carve(memory, &used, block->dense.terms);
    work->depthwise_offsets = carve(memory, &used, depthwise->terms);
    work->weights = carve(memory, &used, gate_floats(block));
    work->totals = carve(memory, &used, block->outputs);
    work->planes = carve(memory, &used, work->layout.words);
    work->codes = carve(memory, &used, depthwise->is_int8 ? rows * COLUMN : 0);
    for (int index = 0; index < TILE_COLUMNS; index++) {
        work->pieces[index] = carve(memory, &used, work->piece_steps * COLUMN);
        work->padded[index] =
            carve(memory, &used, rows ? (rows > written ? rows : written) * COLUMN : 0);
    }
    return used;
}

static Piece piece_at(const Work *work, ptrdiff_t column, ptrdiff_t first, ptrdiff_t steps) {
    const ptrdiff_t channel = column * COLUMN;
    return (Piece){channel, smaller(COLUMN, work->channels - channel), first,
                   smaller(work->piece_steps, steps - first)};
}

static void run_dense(const Work *work, ptrdiff_t column, int together) {
    const Block *block = work->block;
    const Call *call = work->call;
    const bool is_kept = block->depthwise.is_present, is_output = block->concatenates || !is_kept;
    for (ptrdiff_t first = 0; first < call->dense_steps; first += work->piece_steps) {
        Piece pieces[TILE_COLUMNS];
        float *outputs[TILE_COLUMNS];
        for (int index = 0; index < together; index++) {
            pieces[index] = piece_at(work, column + index, first, call->dense_steps);
            outputs[index] = is_kept
                                 ? work->padded[index] + (block->depthwise.left + first) * COLUMN
                                 : work->pieces[index];
        }
        dense(together, &block->dense, work->layout, column,
              work->planes + first * work->layout.row_words, work->dense_offsets, pieces[0].steps,
              outputs);
        for (int index = 0; is_output && index < together; index++)
            finish(block, call, pieces[index], outputs[index], COLUMN, work->weights, work->totals);
    }
}

static void run_depthwise(const Work *work, ptrdiff_t column, float *floats) {
    const Block *block = work->block;
    const Call *call = work->call;
    const Convolution *layer = &block->depthwise;
    const Piece start = piece_at(work, column, 0, call->feature_steps);
    const Column input = block->dense.is_present
                             ? (Column){floats + layer->left * COLUMN, COLUMN, COLUMN}
                             : (Column){call->input + start.channel, block->inputs, start.width};
    Word *padded = layer->is_int8 ? work->codes : (Word *)floats;
    pad_column(block, call, start.channel, input, padded);
    for (ptrdiff_t first = 0; first < call->feature_steps; first += work->piece_steps) {
        Piece piece = piece_at(work, column, first, call->feature_steps);
        piece.channel += block->concatenates ? work->channels : 0;
        depthwise(layer, column, padded + first * layer->stride * COLUMN, work->depthwise_offsets,
                  piece.steps, work->pieces[0]);
        finish(block, call, piece, work->pieces[0], COLUMN, work->weights, work->totals);
    }
}

static void run_convolutions(const Work *work) {
    const Block *block = work->block;
    depthwise_offsets(&block->depthwise, work->depthwise_offsets);
    if (block->dense.is_present) {
        dense_offsets(&block->dense, work->layout, work->dense_offsets);
        fill_planes(&block->dense, work->layout, work->call, work->planes);
    }
    for (ptrdiff_t column = 0; column * COLUMN < work->channels;) {
        const int together = block->dense.is_present ? columns_together(&block->dense, column) : 1;
        if (block->dense.is_present) run_dense(work, column, together);
        for (int index = 0; block->depthwise.is_present && index < together; index++)
            run_depthwise(work, column + index, work->padded[index]);
        column += together;
    }
}

static void run_without_convolutions(const Work *work) {
    const Call *call = work->call;
    for (ptrdiff_t first = 0; first < call->feature_steps; first += work->piece_steps)
        for (ptrdiff_t column = 0; column * COLUMN < work->channels; column++) {
            const Piece piece = piece_at(work, column, first, call->feature_steps);
            const float *input = call->input + first * work->channels + piece.channel;
            finish(work->block, call, piece, input, work->channels, work->weights, work->totals);
        }
}

static Work plan_work(const Block *block, const Call *call) {
    const ptrdiff_t least = steps_at_once(&block->depthwise), usual = round_up(PIECE_STEPS, least);
    const ptrdiff_t piece_steps = usual % block->pool ? least * block->pool : usual;
    return (Work){
        .block = block,
        .call = call,
        .layout = planes_for(&block->dense, call->dense_steps),
        .channels = block->outputs / (1 + block->concatenates),
        .piece_steps = smaller(piece_steps, round_up(call->feature_steps, least)),
    };
}

static ptrdiff_t scratch_words(const Block *block, const Call *call) {
    Work work = plan_work(block, call);
    return lay_out(&work, NULL);
}

static void run(const Block *block, const Call *call, Word *scratch) {
    Work work = plan_work(block, call);
    lay_out(&work, scratch);
    residual_weights(block, call->gate, work.weights);
    memset(work.totals, 0, (size_t)block->outputs * sizeof(float));
    if (block->dense.is_present || block->depthwise.is_present)
        run_convolutions(&work);
    else
        run_without_convolutions(&work);
    for (ptrdiff_t channel = 0; call->mean && channel < block->outputs; channel++)
        call->mean[channel] = work.totals[channel] / (float)call->output_steps;
}

static void arrange(Word *words, ptrdiff_t count) {
    for (ptrdiff_t index = 0; index < count; index += LANES)
        ints_store(words + index, operand_of(ints_load(words + index)));
}

const Path PATH = {.name = PATH_NAME,
                   .code_offset = CODE_OFFSET,
                   .arrange = arrange,
                   .scratch_words = scratch_words,
                   .run = run,
                   .run_step = run_step};
