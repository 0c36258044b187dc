/* Running a block: a few steps at a time, so that only codes are ever kept. */
#include "edgediag_blocks.h"

enum { MOST_ROWS = SUM_ROWS / TILE_ROWS * TILE_ROWS, MOST_BARE_ROWS = 4096 };

void edgediag_fill(int32_t place, int count, int value) {
    edgediag_fill_rows(arena_at(place), value, count, 1, 0);
}

#if EDGEDIAG_MOVES
void edgediag_move(int32_t to, int32_t from, int count) {
    edgediag_move_rows(arena_at(to), arena_at(from), count, 1, 0);
}
#endif

void edgediag_convolve(const Dense *layer, const int8_t *input, int spacing, int count,
                       int32_t *sums, int32_t *staging) {
    for (int first = 0; first < count; first += TILE_ROWS) {
        const int8_t *rows[TILE_ROWS];
        for (int row = 0; row < TILE_ROWS; row++)
            rows[row] = input + smaller(first + row, count - 1) * spacing;
        layer->multiply(layer, rows, sums + first, staging);
    }
}

/* An initialiser would call the C library's memset. */
static void clear(Finishing *job) { edgediag_fill_rows((int8_t *)job, 0, sizeof *job, 1, 0); }

/* One call of a block. */
typedef struct {
    const Block *block;
    int32_t input, residual, output;
    int first, end;
    int apart; /* Steps that are worked on together lie this far apart. */
    Finishing job, link;
} Call;

static void convolve(const Call *call, int step, int count) {
    const Block *block = call->block;
    const int8_t *input =
        arena_at(call->input + (step * block->stride - block->left) * block->input_spacing);
    edgediag_convolve(block->dense, input, call->apart * block->stride * block->input_spacing,
                      count, arena_at(block->sums), arena_at(block->staging));
}

/* Writes `rows` from the output's `step` on. `stage` is for the channels from `channel` on. */
static void finish(Call *call, Stage stage, int channel, int count, int step, int rows) {
    const Block *block = call->block;
    Finishing *job = &call->job;
    job->channels = stage.channels;
    job->channel_words = stage.words;
    job->channel_count = count;
    job->rows = (int16_t)rows;
    if (block->stores) job->output = arena_at(call->output + step * block->outputs + channel);
    if (block->residual) {
        job->residual = arena_at(call->residual + step * block->pool * block->residual->spacing +
                                 channel * block->residual->channel_spacing);
        job->weights = block->residual->weights + channel;
    }
    if (block->totals != NOWHERE) job->totals = (int32_t *)arena_at(block->totals) + channel;
    stage.finish(job);
}

static void run_without_depthwise(Call *call) {
    const Block *block = call->block;
    int most = (block->dense ? MOST_ROWS : MOST_BARE_ROWS) / block->pool;
    if (block->dense && most >= TILE_ROWS && block->pool % TILE_ROWS) most -= most % TILE_ROWS;
    call->job.sums = block->dense ? arena_at(block->sums) : NULL;
    call->job.sum_channel_spacing = 4 * SUM_ROWS;
    most = larger(most, 1);
    for (int step = call->first; step < call->end; step += most) {
        const int rows = smaller(most, call->end - step);
        if (block->dense) convolve(call, step * block->pool, rows * block->pool);
        finish(call, block->first, 0, block->width, step, rows);
    }
}

#if EDGEDIAG_HAS_DEPTHWISE
/* Puts `count` steps of what the depthwise convolution reads at `to`, and finishes those of them
 * that are also part of this call's output. */
static void link(Call *call, int step, int count, int8_t *to) {
    const Block *block = call->block;
    const Depthwise *layer = block->depthwise;
    if (!block->dense) {
        for (int row = 0; row < count; row++) {
            const int8_t *from =
                arena_at(call->input + (step + row * call->apart) * block->input_spacing);
            for (int channel = 0; channel < block->width; channel++)
                to[channel * layer->spacing + row] = from[channel];
        }
        return;
    }
    const int32_t *sums = arena_at(block->sums);
    Finishing *job = &call->link;
    job->sums = sums;
    job->output = to;
    job->rows = (int16_t)count;
    job->channel_count = block->width;
    convolve(call, step, count);
    layer->link.finish(job);
    if (!block->first.finish) return;
    for (; count && step < call->first; step += call->apart, count--) sums++;
    while (count && step + (count - 1) * call->apart >= call->end) count--;
    call->job.sums = sums;
    call->job.sum_channel_spacing = 4 * SUM_ROWS;
    if (count) finish(call, block->first, 0, block->width, step, count);
}

static void filter(Call *call, int step, int rows) {
    const Block *block = call->block;
    const Depthwise *layer = block->depthwise;
    Filtering job = {NULL,        NULL,           arena_at(block->sums), 0,
                     rows,        layer->spacing, layer->tap_spacing,    arena_at(block->staging),
                     layer->taps, layer->stride};
    call->job.sums = job.sums;
    call->job.sum_channel_spacing = 4 * FILTER_ROWS;
    for (int channel = 0; channel < block->width; channel += layer->channels_filtered) {
        const Stage stage = {layer->second.finish,
                             layer->second.channels + channel * layer->second.words,
                             layer->second.words};
        job.taps = layer->weights + channel * layer->tap_spacing;
        job.samples = arena_at(layer->place + channel * layer->spacing);
        job.channels = smaller(layer->channels_filtered, block->width - channel);
        layer->filter(&job);
        finish(call, stage, block->outputs - block->width + channel, job.channels, step, rows);
    }
}

/* Steps a dilation apart make a chain, along which the convolution is a plain filter. What it
 * reads slides through a short buffer, so the dense convolution only runs a little ahead. */
static void run_chain(Call *call, int step) {
    const Block *block = call->block;
    const Depthwise *layer = block->depthwise;
    const int apart = call->apart, width = block->width, spacing = layer->spacing;
    int8_t *const buffer = arena_at(layer->place);
    int rows_left = (call->end - step + apart - 1) / apart, held = 0;
    int source = step * layer->stride - layer->left,
        sources_left = (rows_left - 1) * layer->stride + layer->taps;
    clear(&call->link);
    call->link.channels = layer->link.channels;
    call->link.channel_words = layer->link.words;
    call->link.sum_channel_spacing = 4 * SUM_ROWS;
    call->link.output_channel_spacing = spacing;
    call->link.spacing = call->link.pool = 1;
    while (rows_left) {
        const int rows = smaller(rows_left, ROWS_FILTERED), used = rows * layer->stride;
        rows_left -= rows;
        while (held < (rows_left ? larger(layer->taps, layer->stride) : layer->taps) + used -
                          layer->stride) {
            int count = smaller(sources_left, spacing - held);
            if (source < 0 || source >= layer->input_steps) {
                if (source < 0) count = smaller(count, (apart - 1 - source) / apart);
                edgediag_fill_rows(buffer + held, layer->zero, count, width, spacing);
            } else {
                count = smaller(smaller(sources_left, MOST_ROWS),
                                (spacing - held) / TILE_ROWS * TILE_ROWS);
                count = smaller(count, (layer->input_steps - source + apart - 1) / apart);
                link(call, source, count, buffer + held);
            }
            held += count;
            source += count * apart;
            sources_left -= count;
        }
        filter(call, step, rows);
        step += rows * apart;
        held -= used;
        if (rows_left && held) edgediag_move_rows(buffer, buffer + used, held, width, spacing);
    }
}
#endif

void edgediag_run_block(const Block *block, int first, int count, int32_t input, int32_t residual,
                        int32_t output) {
    const int apart = block->depthwise ? block->depthwise->dilation : 1;
    Call call;
    call.block = block;
    call.input = input;
    call.residual = residual;
    call.output = output;
    call.first = first;
    call.end = first + count;
    call.apart = apart;
    clear(&call.job);
    call.job.spacing = apart * block->outputs;
    call.job.output_channel_spacing = 1;
    if (block->residual) {
        call.job.residual_spacing = apart * block->residual->spacing;
        call.job.residual_channel_spacing = block->residual->channel_spacing;
        call.job.residual_zero = block->residual->zero;
    }
    call.job.last_knee = block->last_knee;
    call.job.last_bend = block->last_bend;
    call.job.pool = block->pool;
    call.job.pools_maximum = block->pools_maximum;
    if (!block->depthwise) run_without_depthwise(&call);
#if EDGEDIAG_HAS_DEPTHWISE
    for (int chain = 0; block->depthwise && chain < smaller(apart, count); chain++)
        run_chain(&call, first + chain);
#endif
}

#if EDGEDIAG_HAS_GATES
void edgediag_run_gate(const Gate *gate) {
    const int32_t *totals = arena_at(gate->totals);
    int32_t *gated = arena_at(gate->gated);
    float *means = arena_at(gate->means);
    const float *const kernel = gate->kernel, *const end = kernel + gate->taps;
    edgediag_fill(gate->means, 4 * (gate->channels + gate->taps), 0);
    for (int channel = 0; channel < gate->channels; channel++)
        means[gate->taps / 2 + channel] =
            (float)(totals[channel] - gate->total_of_zeros) * value_of(gate->units, channel);
    for (int channel = 0; channel < gate->channels; channel++) {
        float sum = 0;
        for (const float *tap = kernel, *mean = means + channel; tap != end;)
            sum += *mean++ * *tap++;
        gated[channel] = (int32_t)(value_of(gate->weights, channel) * sigmoid(sum));
    }
}
#endif
