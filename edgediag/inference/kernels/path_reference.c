/* The block in plain C, from the weights as the file has them: what the vector paths must equal.
 *
 * Sums run in the same order as theirs and with the same fused rounding. Otherwise a value on the
 * edge between two codes could fall either way, and no close comparison would be possible.
 */
#include <math.h>
#include <string.h>

#include "block.h"

/* Of a value that lies about `origin`, and not about 0. */
static float leaky(float value, float slope, float origin) {
    if (slope == 0) return value < origin ? origin : value;
    return slope == 1 ? value : fmaf(value < origin ? value : origin, slope - 1, value);
}

/* Of a value that is on its way. A NaN goes by its sign. */
static int to_code(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (int)smaller(larger((bits >> CODE_SHIFT) - LOWEST_CODE_BITS, 0), 255);
}

/* What a convolution reads. `scale` and `shift` are the link before a depthwise convolution, and
 * NULL for a dense one. */
typedef struct {
    const void *values;
    bool is_codes;
    ptrdiff_t steps;
    const float *scale, *shift;
} Input;

static float value_in(Input input, ptrdiff_t place, ptrdiff_t channel) {
    const float value = ((const float *)input.values)[place];
    return input.scale ? fmaf(value, input.scale[channel], input.shift[channel]) : value;
}

static int code_in(Input input, const Grid *grid, ptrdiff_t place, ptrdiff_t channel) {
    if (input.is_codes) return ((const uint8_t *)input.values)[place];
    const float value = value_in(input, place, channel);
    return to_code(input.scale ? value : fmaf(value, grid->scale, grid->shifts[0]));
}

static float convolve_at(const Convolution *layer, Input input, ptrdiff_t step, ptrdiff_t output) {
    const ptrdiff_t channels = input.scale ? layer->outputs : layer->inputs;
    float sum = layer->bias[output];
    int32_t exact = layer->is_int8 ? layer->whole_bias[output] : 0;
    for (ptrdiff_t tap = 0; tap < layer->taps; tap++) {
        const ptrdiff_t row = step * layer->stride + tap * layer->dilation - layer->left;
        const bool is_padding = row < 0 || row >= input.steps;
        for (ptrdiff_t index = 0; index < layer->inputs; index++) {
            const float weight =
                layer->weights[(output * layer->inputs + index) * layer->taps + tap];
            const ptrdiff_t place = row * channels + (input.scale ? output : index);
            if (is_padding)
                sum = fmaf(layer->padding, weight, sum);
            else if (layer->is_int8)
                exact +=
                    (code_in(input, &layer->grid, place, output) - layer->grid.zero) * (int)weight;
            else
                sum = fmaf(value_in(input, place, output), weight, sum);
        }
    }
    return leaky(layer->is_int8 ? (float)exact + layer->origin : sum, layer->slope, layer->origin);
}

static void convolve(const Convolution *layer, Input input, float *output, ptrdiff_t output_steps) {
    for (ptrdiff_t step = 0; layer->is_present && step < output_steps; step++)
        for (ptrdiff_t channel = 0; channel < layer->outputs; channel++)
            *output++ = convolve_at(layer, input, step, channel);
}

static float gate_at(const Block *block, const float *gate, ptrdiff_t channel) {
    if (!block->gate_taps) return gate ? gate[channel] : 1;
    float sum = 0;
    for (ptrdiff_t tap = 0; tap < block->gate_taps; tap++) {
        const ptrdiff_t neighbour = channel + tap - block->gate_taps / 2;
        if (neighbour >= 0 && neighbour < block->outputs)
            sum = fmaf(gate[neighbour], block->gate_kernel[tap], sum);
    }
    return 1 / (1 + expf(-sum));
}

static void finish_channel(const Block *block, const Call *call, ptrdiff_t channel,
                           const float *features, ptrdiff_t spacing) {
    const float weight = block->residual_scale[channel] * gate_at(block, call->gate, channel);
    const ptrdiff_t added = call->residual_channels;
    float total = 0;
    for (ptrdiff_t step = 0; step < call->output_steps; step++) {
        float pooled = block->pools_maximum ? -INFINITY : 0;
        for (ptrdiff_t row = step * block->pool; row < (step + 1) * block->pool; row++) {
            float value =
                fmaf(features[row * spacing], block->scale[channel], block->shift[channel]);
            if (call->residual)
                value = fmaf(call->residual[row * added + channel % added], weight, value);
            value = leaky(value, block->slope, block->origin);
            if (block->final_scale)
                value = leaky(fmaf(value, block->final_scale[channel], block->final_shift[channel]),
                              block->final_slope, 0);
            pooled = block->pools_maximum ? fmaxf(pooled, value) : pooled + value;
        }
        if (!block->pools_maximum) pooled /= (float)block->pool;
        const ptrdiff_t place = step * block->outputs + channel;
        if (block->gives_codes)
            ((uint8_t *)call->output)[place] = (uint8_t)to_code(pooled);
        else if (call->output)
            ((float *)call->output)[place] = pooled;
        total += pooled;
    }
    if (call->mean)
        call->mean[channel] =
            (total / (float)call->output_steps - block->origin) / block->output_scale;
}

static ptrdiff_t scratch_words(const Block *block, const Call *call) {
    return block->outputs * (call->dense_steps + call->feature_steps);
}

static void run(const Block *block, const Call *call, Word *scratch) {
    const ptrdiff_t channels = block->outputs / (1 + block->concatenates);
    float *dense = (float *)scratch;
    float *depthwise = dense + channels * call->dense_steps;
    convolve(&block->dense, (Input){call->input, call->takes_codes, call->input_steps, NULL, NULL},
             dense, call->dense_steps);
    const float *first = block->dense.is_present ? dense : call->input;
    convolve(&block->depthwise,
             (Input){first, false, call->dense_steps, block->link_scale, block->link_shift},
             depthwise, call->feature_steps);
    const float *last = block->depthwise.is_present ? depthwise : first;
    for (ptrdiff_t channel = 0; channel < block->outputs; channel++) {
        const float *features = block->concatenates && channel < channels ? first : last;
        finish_channel(block, call, channel, features + channel % channels, channels);
    }
}

const Path REFERENCE_PATH = {
    .name = "reference", .lanes = 1, .alignments = 1, .scratch_words = scratch_words, .run = run};
