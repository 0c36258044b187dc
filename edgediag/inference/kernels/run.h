/* A whole block, written once for every vector layer. Each path's file includes this.
 *
 * The work goes a column of channels at a time, so that what passes between the convolutions stays
 * in the cache. Nothing is written but the call's own memory: any number can run at once.
 */
#include <math.h>

#include "column.h"
#include "gate.h"
#include "planes.h"
#include "rows.h"

#include "tile.h"
#include "finish.h"
#include "sweep.h"
#include "forms.h"

#include "head_steps.h"

/* Columns that one sweep takes, so that it has a pair of registers. */
enum { COLUMNS_SWEPT = HAS_PAIRS && PARTS == 1 ? 2 : 1 };

/* A call, and the memory that it works in. */
typedef struct {
    const Block *block;
    const Call *call;
    Planes layout;
    Word *planes, *signal, *codes;
    int32_t *offsets;
    float *weights, *totals;
    float *padded;          /* Columns on their way to the depthwise convolution, */
    ptrdiff_t column_words; /* each this long. */
    float *features;        /* All of them, if they are pooled in a pass of their own. */
} Work;

/* A tile can pool its own rows if they are successive steps and make whole pools. */
static bool pools_in_tiles(const Block *block) {
    const bool is_spread = slides(block->depthwise.loop) && block->depthwise.dilation > 1;
    return block->pool == 1 || ((block->pool == 2 || block->pool == 4) && !is_spread);
}

/* Takes the next `words` of memory, or without memory only counts them. */
static void *carve(Word *memory, ptrdiff_t *used, ptrdiff_t words) {
    *used += round_up(words, COLUMN);
    return memory ? memory + *used - round_up(words, COLUMN) : NULL;
}

static ptrdiff_t lay_out(const Block *block, const Call *call, Word *memory, Work *work) {
    const Convolution *depthwise = &block->depthwise;
    const ptrdiff_t rows = padded_rows(depthwise, call->feature_steps);
    const ptrdiff_t kept = depthwise->left + round_up(call->dense_steps, ROW_MULTIPLE);
    const ptrdiff_t features = pools_in_tiles(block) ? 0 : call->feature_steps * block->outputs;
    ptrdiff_t used = 0;
    work->block = block;
    work->call = call;
    work->layout = planes_for(&block->dense, call);
    work->offsets = carve(memory, &used, block->dense.terms);
    work->weights = carve(memory, &used, gate_floats(block));
    work->totals = carve(memory, &used, block->outputs);
    work->planes = carve(memory, &used, work->layout.words);
    work->signal = carve(memory, &used, signal_words(&block->dense, call));
    work->codes = carve(memory, &used, depthwise->is_int8 ? rows * COLUMN : 0);
    work->column_words = depthwise->is_present ? larger(rows, kept) * COLUMN : 0;
    work->padded = carve(memory, &used, COLUMNS_SWEPT * work->column_words);
    work->features = carve(memory, &used, features);
    return used;
}

/* A sweep of `layer` from `channel` on, with no input yet. Its channels lie `offset` on in the
 * output, if it `finishes` them. */
INLINE Sweep sweep_of(const Work *work, const Convolution *layer, ptrdiff_t channel, bool finishes,
                      ptrdiff_t offset) {
    const Block *block = work->block;
    const Call *call = work->call;
    const bool pools = pools_in_tiles(block);
    const ptrdiff_t output = channel + offset;
    const Stored stored = pools ? stored_by(block, call) : AS_FLOATS;
    const Residual residual = !finishes || !call->residual               ? NO_RESIDUAL
                              : call->residual_channels < block->outputs ? ONE_CHANNEL
                                                                         : OWN_CHANNELS;
    return (Sweep){
        .layer = layer,
        .channel = channel,
        .form = {.converts = layer->is_int8 && !layer->origin,
                 .first = layer->is_present ? activation_of(layer->slope) : LINEAR,
                 .scales = layer->is_scaled,
                 .finishes = finishes,
                 .residual = residual,
                 .last = activation_of(block->slope),
                 .has_final = block->final_scale,
                 .halvings = pools ? block->pool / 2 : 0,
                 .pools_maximum = block->pool > 1 && block->pools_maximum,
                 .adds_up = finishes && pools && call->mean,
                 .stored = stored},
        .finish = {.first_origin = layer->origin,
                   .last_origin = block->origin,
                   .first_bend = layer->slope - 1,
                   .last_bend = block->slope - 1,
                   .final_bend = block->final_slope - 1,
                   .final_scale = block->final_scale ? block->final_scale + output : NULL,
                   .final_shift = block->final_scale ? block->final_shift + output : NULL,
                   .scale = (finishes ? block->scale : block->link_scale) + output,
                   .shift = (finishes ? block->shift : block->link_shift) + output,
                   .residual_weights = work->weights + output},
        .place = {.residual = residual == OWN_CHANNELS ? call->residual + output : call->residual,
                  .output = (char *)(pools && call->output ? call->output : work->features) +
                            output * value_bytes(stored),
                  .totals = work->totals + output,
                  .residual_spacing = call->residual_channels,
                  .spacing = block->outputs},
    };
}

/* Codes that start at zero rectify by themselves, if nothing else comes after the convolution. */
static bool codes_rectify(const Block *block, Form form) {
    const Form alone = {.first = RECTIFIED, .finishes = true, .stored = AS_CODES};
    return block->origin < 1 + 1.0f / 256 && !memcmp(&form, &alone, sizeof form);
}

/* The dense convolution, or in a block that has none at all, the input as it is. */
static void run_dense(const Work *work, ptrdiff_t channel, ptrdiff_t width) {
    const Block *block = work->block;
    const Convolution *layer = &block->dense, *next = &block->depthwise;
    Sweep sweep = sweep_of(work, layer, channel, block->concatenates || !next->is_present, 0);
    sweep.width = width;
    sweep.steps = work->call->dense_steps;
    sweep.input.words =
        layer->is_present ? work->planes : (const Word *)work->call->input + channel;
    sweep.input.row_words = layer->is_present ? plane_row_words(layer->loop) : block->inputs;
    sweep.input.offsets = work->offsets;
    if (next->is_present) sweep.form.kept = block->links_in_tiles ? KEPT_SCALED : KEPT_UNSCALED;
    sweep.place.kept = work->padded + next->left * COLUMN;
    sweep.kept_words = work->column_words;
    run_sweep(&sweep);
}

/* One column, whose dense features, if any, are in `floats`. */
static void run_depthwise(const Work *work, ptrdiff_t channel, ptrdiff_t width, float *floats) {
    const Block *block = work->block;
    const Call *call = work->call;
    const Convolution *layer = &block->depthwise;
    const Column input = block->dense.is_present
                             ? (Column){floats + layer->left * COLUMN, COLUMN,
                                        round_up(width, LANES), call->dense_steps}
                             : (Column){(const float *)call->input + channel, block->inputs, width,
                                        call->dense_steps};
    Word *padded = layer->is_int8 ? work->codes : (Word *)floats;
    pad_column(block, channel, input, call->feature_steps, padded);

    Sweep sweep = sweep_of(work, layer, channel, true, block->concatenates ? layer->outputs : 0);
    if (codes_rectify(block, sweep.form)) sweep.form.first = LINEAR;
    sweep.width = width;
    sweep.steps = call->feature_steps;
    sweep.input.words = padded;
    sweep.input.term_words = term_rows(layer) * COLUMN;
    if (layer->loop == SLIDING_CODES) {
        const ptrdiff_t word_steps = CODES_A_WORD * layer->dilation;
        sweep.input.row_words = COLUMN / CODES_A_WORD;
        sweep.chain_words = chain_words(layer, sweep.steps) * COLUMN;
        sweep.signal = (Span){(int32_t)(layer->left / word_steps),
                              (int32_t)divide_up(layer->left + input.steps, word_steps)};
    } else {
        sweep.input.row_words = COLUMN * (slides(layer->loop) ? layer->dilation : layer->stride);
        sweep.chain_words = COLUMN;
    }
    run_sweep(&sweep);
}

static void run_columns(const Work *work) {
    const Block *block = work->block;
    const bool has_depthwise = block->depthwise.is_present;
    const ptrdiff_t channels = block->outputs / (1 + block->concatenates);
    for (ptrdiff_t channel = 0; channel < channels; channel += COLUMNS_SWEPT * COLUMN) {
        const ptrdiff_t width = smaller(COLUMNS_SWEPT * COLUMN, channels - channel);
        if (block->dense.is_present || !has_depthwise) run_dense(work, channel, width);
        for (ptrdiff_t lane = 0; has_depthwise && lane < width; lane += COLUMN)
            run_depthwise(work, channel + lane, smaller(COLUMN, width - lane),
                          work->padded + lane / COLUMN * work->column_words);
    }
}

static ptrdiff_t scratch_words(const Block *block, const Call *call) {
    return lay_out(block, call, NULL, &(Work){0});
}

static void run(const Block *block, const Call *call, Word *scratch) {
    Work work;
    lay_out(block, call, scratch, &work);
    if (call->residual) residual_weights(block, call->gate, work.weights);
    memset(work.totals, 0, (size_t)round_up(block->outputs, COLUMN) * sizeof(float));
    if (block->dense.is_present) {
        dense_offsets(&block->dense, work.layout, work.offsets);
        fill_planes(&block->dense, work.layout, source_of(&block->dense, call, work.signal),
                    work.planes);
    }
    run_columns(&work);
    if (!pools_in_tiles(block)) pool_features(block, call, work.features, work.totals);
    const float share = 1 / (float)call->output_steps;
    for (ptrdiff_t channel = 0; call->mean && channel < block->outputs; channel += LANES)
        store_part(call->mean + channel, 0, block->outputs - channel,
                   (floats_load(work.totals + channel) * share - block->origin) *
                       (1 / block->output_scale));
}

/* The fields of a Path that are alike for every vector layer. */
#define VECTOR_PATH                                                            \
    .lanes = LANES, WITH_HALVES(.has_halves = true, ).alignments = ALIGNMENTS, \
    .code_offset = CODE_OFFSET, .scratch_words = scratch_words, .run = run, .run_step = run_step
