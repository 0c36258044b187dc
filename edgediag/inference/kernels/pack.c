/* Copying a valid block's constants into the order in which the kernels read them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "block.h"

/* Beyond this, a tile of steps a dilation apart would often reach far past the signal. */
enum { LONGEST_SLIDING_DILATION = 8 };
enum { FEWEST_SLIDING_FLOAT_TAPS = 8, FEWEST_GROUPED_INPUTS = 8, LONGEST_PATCH = 512 };
/* Within this of ROUNDER, floats are still 1 apart. */
enum { LARGEST_OFFSET_SUM = (1 << 22) - 1, LARGEST_BIAS = 1 << 30 };
/* Of the weights of one sign. Times a code it fits 16 bits. */
enum { LIGHT_SUM = 128 };

const char OUT_OF_MEMORY[] = "out of memory";

/* Zeroed, aligned to a cache line, and readable a whole column past its end. */
static void *allocate(ptrdiff_t count, size_t size, bool *failed) {
    const size_t bytes = (size_t)round_up(count + COLUMN, COLUMN) * size;
    void *memory = aligned_alloc(COLUMN * sizeof(float), bytes);
    *failed |= !memory;
    return memory ? memset(memory, 0, bytes) : NULL;
}

static float value_at(const Tensor *tensor, ptrdiff_t index) {
    return tensor->element == WEIGHT_BYTES ? (float)((const int8_t *)tensor->data)[index]
                                           : ((const float *)tensor->data)[index];
}

static float *copy_or_fill(const Tensor *tensor, ptrdiff_t count, float absent, bool *failed) {
    float *values = allocate(count, sizeof(float), failed);
    for (ptrdiff_t index = 0; values && index < count; index++)
        values[index] = tensor->data ? value_at(tensor, index) : absent;
    return values;
}

static Loop loop_for(const Convolution *layer, bool is_depthwise) {
    if (!is_depthwise && layer->is_int8) return DENSE_CODES;
    if (!is_depthwise)
        return layer->inputs < FEWEST_GROUPED_INPUTS ? DENSE_FEW_INPUTS : DENSE_FLOATS;
    const bool can_slide = layer->stride == 1 && layer->dilation <= LONGEST_SLIDING_DILATION;
    if (layer->is_int8) return can_slide ? SLIDING_CODES : DEPTHWISE_CODES;
    if (can_slide && layer->taps == 3 && layer->dilation == 1) return THREE_FLOATS;
    return can_slide && layer->taps >= FEWEST_SLIDING_FLOAT_TAPS ? SLIDING_FLOATS
                                                                 : DEPTHWISE_FLOATS;
}

static ptrdiff_t weights_a_word(const Convolution *layer) {
    return layer->is_int8 ? CODES_A_WORD : 1;
}

static ptrdiff_t weights_a_term(const Convolution *layer) {
    return words_a_term(layer->loop) * weights_a_word(layer);
}

/* A dense tap begins a new term, unless it is part of a patch. */
static ptrdiff_t weights_a_tap(const Convolution *layer) {
    if (layer->takes_patches) return layer->inputs;
    return is_dense(layer->loop) ? round_up(layer->inputs, weights_a_term(layer)) : 1;
}

static ptrdiff_t count_terms(const Convolution *layer, const Path *path) {
    if (layer->loop == SLIDING_CODES)
        return divide_up(layer->taps + path->alignments - 1, CODES_A_WORD);
    return divide_up(layer->taps * weights_a_tap(layer), weights_a_term(layer));
}

/* Makes `weight` the one at `position` among all that the terms of an output hold. */
static void place(Convolution *to, int lanes, ptrdiff_t output, ptrdiff_t position, float weight) {
    const ptrdiff_t words = to->terms * words_a_term(to->loop), a_word = weights_a_word(to);
    Word *word = &to->packed[(output / lanes * words + position / a_word) * lanes + output % lanes];
    if (to->is_int8)
        *word |= (Word)(uint8_t)(int8_t)weight << (8 * (position % a_word));
    else
        memcpy(word, &weight, sizeof weight);
    const int32_t term = (int32_t)(position / weights_a_term(to));
    Span *span = &to->spans[output / (to->loop == NARROW_CODES ? lanes / 2 : lanes)];
    if (!span->end || term < span->first) span->first = term;
    if (term >= span->end) span->end = term + 1;
}

/* A word of codes holds four steps, and a sum can start at any of them. So word n of a sliding term
 * has the taps moved n places on, less any by which the path moves the codes back. */
static void place_sliding(Convolution *to, const Path *path, ptrdiff_t output, ptrdiff_t tap,
                          float weight) {
    for (ptrdiff_t word = 0; word < WORDS_A_TERM; word++) {
        const ptrdiff_t moved = tap + word % path->alignments, term = moved / CODES_A_WORD;
        const ptrdiff_t position =
            (term * WORDS_A_TERM + word) * CODES_A_WORD + moved % CODES_A_WORD;
        place(to, path->lanes, output, position, weight);
    }
}

/* The taps that registers of so many channels would multiply, where each skips its outer zeros. */
static ptrdiff_t taps_multiplied(const Convolution *layer, ptrdiff_t channels) {
    const ptrdiff_t length = layer->inputs * layer->taps, count = layer->outputs * length;
    ptrdiff_t total = 0;
    for (ptrdiff_t start = 0; start < count; start += channels * length) {
        ptrdiff_t first = layer->taps - 1, last = 0;
        for (ptrdiff_t index = start; index < smaller(count, start + channels * length); index++)
            if (layer->weights[index]) {
                first = smaller(first, index % layer->taps);
                last = larger(last, index % layer->taps);
            }
        total += larger(last - first + 1, 1) * channels;
    }
    return total;
}

/* Half registers waste less on narrow branches, but their lanes must be added up afterwards. */
static bool suits_halves(const Convolution *layer, const Path *path) {
    return path->has_halves && layer->loop == DENSE_CODES && layer->taps > 1 &&
           !layer->takes_patches &&
           20 * taps_multiplied(layer, path->lanes / 2) < 19 * taps_multiplied(layer, path->lanes);
}

/* Those four are two neighbouring bytes, and the same two in a later register of weights. */
static bool is_light(const Convolution *layer, int lanes, ptrdiff_t words) {
    const bool slides = layer->loop == SLIDING_CODES;
    const ptrdiff_t apart = CODES_A_WORD * lanes * (slides ? WORDS_A_TERM : 2);
    const int8_t *weights = (const int8_t *)layer->packed;
    for (ptrdiff_t at = 0; at + apart < words * CODES_A_WORD; at += 2) {
        if (slides ? (at / apart + 1) % layer->terms == 0 : at / apart % 2) continue;
        const int four[] = {weights[at], weights[at + 1], weights[at + apart],
                            weights[at + apart + 1]};
        const int sum = four[0] + four[1] + four[2] + four[3];
        if (abs(four[0]) + abs(four[1]) + abs(four[2]) + abs(four[3]) + abs(sum) > 2 * LIGHT_SUM)
            return false;
    }
    return true;
}

static void place_weights(Convolution *to, const Path *path) {
    const ptrdiff_t a_tap = weights_a_tap(to);
    const float *weight = to->weights;
    for (ptrdiff_t output = 0; output < to->outputs; output++)
        for (ptrdiff_t input = 0; input < to->inputs; input++)
            for (ptrdiff_t tap = 0; tap < to->taps; tap++, weight++) {
                if (*weight == 0) continue;
                if (to->loop == SLIDING_CODES)
                    place_sliding(to, path, output, tap, *weight);
                else
                    place(to, path->lanes, output, tap * a_tap + input, *weight);
            }
}

static Grid grid_of(float step, int64_t zero) {
    Grid grid = {.zero = (int)zero, .scale = 1 / (256 * step)};
    for (int lane = 0; lane < COLUMN; lane++) grid.shifts[lane] = 1 + ((float)zero + 0.5f) / 256;
    return grid;
}

/* What a unit of an output's sum stands for. */
static double sum_step(const ConvolutionSpec *spec, ptrdiff_t output) {
    return (double)value_at(&spec->steps, output) * spec->input_step;
}

/* Rounds the bias to whole units of the sums, and chooses their origin. */
static void settle_sums(const ConvolutionSpec *spec, const Path *path, Convolution *layer) {
    const ptrdiff_t length = layer->inputs * layer->taps;
    layer->origin = ROUNDER;
    for (ptrdiff_t output = 0; output < layer->outputs; output++) {
        const double bias = nearbyint(layer->bias[output] / sum_step(spec, output));
        layer->whole_bias[output] = (int32_t)fmin(fmax(bias, -LARGEST_BIAS), LARGEST_BIAS);
        double largest = abs(layer->whole_bias[output]);
        int32_t total = 0;
        for (ptrdiff_t index = 0; index < length; index++) {
            largest += 255 * fabsf(layer->weights[output * length + index]);
            total += (int32_t)layer->weights[output * length + index];
        }
        if (layer->loop != SLIDING_CODES)
            layer->initial[output] = (path->code_offset - layer->grid.zero) * total;
        if (largest > LARGEST_OFFSET_SUM) layer->origin = 0;
    }
    for (ptrdiff_t output = 0; output < layer->outputs; output++)
        layer->initial[output] += layer->whole_bias[output] + (layer->origin ? ROUNDER_BITS : 0);
}

/* The running total of what the packed weights make of codes that all stand for zero, negated. */
static int32_t *cancel_by_term(const Convolution *layer, const Path *path, bool *failed) {
    const ptrdiff_t a_term = WORDS_A_TERM * path->lanes, words = layer->terms * a_term;
    const ptrdiff_t count = divide_up(layer->outputs, path->lanes) * (words + a_term);
    int32_t *totals = allocate(count, sizeof *totals, failed);
    const int8_t *weights = (const int8_t *)layer->packed;
    for (int32_t *sums = totals; totals && sums < totals + count; sums += words + a_term)
        for (ptrdiff_t word = 0; word < words; word++, weights += CODES_A_WORD)
            sums[word + a_term] =
                sums[word] + (path->code_offset - layer->grid.zero) *
                                 (weights[0] + weights[1] + weights[2] + weights[3]);
    return totals;
}

static void pack(const ConvolutionSpec *spec, bool is_depthwise, const Path *path, Convolution *to,
                 bool *failed) {
    if (!spec->weights.data) return;
    const int64_t *shape = spec->weights.shape;
    *to = (Convolution){
        .is_present = true,
        .is_int8 = spec->weights.element == WEIGHT_BYTES,
        .outputs = shape[0],
        .inputs = shape[1],
        .taps = shape[2],
        .stride = spec->stride,
        .dilation = spec->dilation,
        .left = spec->left,
        .right = spec->right,
        .slope = spec->slope,
    };
    to->loop = loop_for(to, is_depthwise);
    to->takes_patches = to->loop == DENSE_CODES && to->inputs < FEWEST_GROUPED_INPUTS &&
                        to->dilation == 1 && to->inputs * to->taps <= LONGEST_PATCH;
    to->terms = count_terms(to, path);
    const ptrdiff_t registers = divide_up(to->outputs, path->lanes);
    const ptrdiff_t words = registers * to->terms * words_a_term(to->loop) * path->lanes;
    to->weights = copy_or_fill(&spec->weights, shape[0] * shape[1] * shape[2], 0, failed);
    to->bias = copy_or_fill(&spec->bias, to->outputs, 0, failed);
    to->packed = allocate(words, sizeof(Word), failed);
    to->spans = allocate(2 * registers, sizeof(Span), failed);
    if (to->is_int8) {
        to->grid = grid_of(spec->input_step, spec->input_zero);
        to->whole_bias = allocate(to->outputs, sizeof(int32_t), failed);
        to->initial = allocate(to->outputs, sizeof(int32_t), failed);
    }
    if (*failed) return;
    if (suits_halves(to, path)) to->loop = NARROW_CODES;
    place_weights(to, path);
    for (Span *span = to->spans; span < to->spans + 2 * registers; span++)
        if (!span->end) span->end = 1;
    if (!to->is_int8) return;
    settle_sums(spec, path, to);
    if (to->loop == SLIDING_CODES) to->cancelled = cancel_by_term(to, path, failed);
    to->is_light = to->loop != DEPTHWISE_CODES && is_light(to, path->lanes, words);
    if (path->arrange) path->arrange(to, words);
}

static void follow_with(const Grid *grid, float *scale, float *shift, ptrdiff_t count) {
    for (ptrdiff_t index = 0; index < count; index++) {
        scale[index] *= grid->scale;
        shift[index] = shift[index] * grid->scale + grid->shifts[0];
    }
}

/* Makes a scale and a shift for a convolution's values into those for its activated sums. */
static void scale_sums(const ConvolutionSpec *spec, const Convolution *layer, float *scale,
                       float *shift) {
    const float bend = layer->slope - 1;
    const double origin = layer->origin * (layer->slope ? 1.0 + bend : 1);
    for (ptrdiff_t output = 0; layer->is_int8 && output < layer->outputs; output++) {
        scale[output] = (float)(scale[output] * sum_step(spec, output));
        shift[output] = (float)(shift[output] - origin * scale[output]);
    }
}

/* A float depthwise convolution of rows that are ready for the output gives such rows itself. */
static void filter_the_output(Block *block) {
    Convolution *layer = &block->depthwise;
    layer->origin = layer->padding = block->origin;
    layer->is_scaled = false;
    for (ptrdiff_t channel = 0; channel < layer->outputs; channel++) {
        double gain = 0;
        for (ptrdiff_t tap = 0; tap < layer->taps; tap++)
            gain += layer->weights[channel * layer->taps + tap];
        layer->bias[channel] =
            (float)(layer->bias[channel] * block->output_scale + block->origin * (1 - gain));
        block->link_scale[channel] = block->scale[channel];
        block->link_shift[channel] = block->shift[channel];
        block->scale[layer->outputs + channel] = 1;
        block->shift[layer->outputs + channel] = 0;
    }
}

/* Folds all that is linear, the steps of the sums and of the codes too, into the scales. */
static void fold_scales(const BlockSpec *spec, Block *block) {
    Convolution *dense = &block->dense, *depthwise = &block->depthwise;
    const bool has_affine = spec->scale.data || spec->shift.data;
    const bool has_link = spec->link_scale.data || spec->link_shift.data;
    const bool dense_finishes = block->concatenates || !depthwise->is_present;
    const ptrdiff_t second = block->concatenates ? dense->outputs : 0;
    block->output_scale = 1;
    if (block->gives_codes) {
        const Grid grid = grid_of(spec->output_step, spec->output_zero);
        follow_with(&grid, block->scale, block->shift, block->outputs);
        for (ptrdiff_t output = 0; output < block->outputs; output++)
            block->residual_scale[output] *= grid.scale;
        block->output_scale = grid.scale;
        block->origin = grid.shifts[0];
    }
    if (depthwise->is_int8)
        follow_with(&depthwise->grid, block->link_scale, block->link_shift, depthwise->outputs);
    if (dense_finishes) scale_sums(&spec->dense, dense, block->scale, block->shift);
    if (depthwise->is_present)
        scale_sums(&spec->dense, dense, block->link_scale, block->link_shift);
    scale_sums(&spec->depthwise, depthwise, block->scale + second, block->shift + second);

    const bool can_filter_output =
        !has_affine && !has_link &&
        (!block->gives_codes || depthwise->slope == 0 || depthwise->slope == 1);
    block->links_in_tiles = dense->is_present && depthwise->is_present && !depthwise->is_int8 &&
                            (!block->concatenates || can_filter_output);
    block->has_link = !block->links_in_tiles && (has_link || dense->is_int8);
    dense->is_scaled = dense_finishes ? has_affine || block->gives_codes || dense->is_int8
                                      : block->links_in_tiles && (has_link || dense->is_int8);
    depthwise->is_scaled = has_affine || block->gives_codes || depthwise->is_int8;
    if (block->links_in_tiles && block->concatenates) filter_the_output(block);
}

const char *block_create(const BlockSpec *spec, const Path *path, Block **created) {
    const char *fault = check_spec(spec);
    if (fault) return fault;
    Block *block = calloc(1, sizeof *block);
    if (!block) return OUT_OF_MEMORY;
    bool failed = false;
    pack(&spec->dense, false, path, &block->dense, &failed);
    pack(&spec->depthwise, true, path, &block->depthwise, &failed);
    const ptrdiff_t channels = block->dense.is_present       ? block->dense.outputs
                               : block->depthwise.is_present ? block->depthwise.outputs
                                                             : spec->scale.shape[0];
    block->path = path;
    block->inputs = block->dense.is_present ? block->dense.inputs : channels;
    block->outputs = channels * (1 + spec->concatenates);
    block->concatenates = spec->concatenates;
    block->pool = spec->pool;
    block->pools_maximum = spec->pools_maximum;
    block->slope = spec->slope;
    block->link_scale = copy_or_fill(&spec->link_scale, block->depthwise.outputs, 1, &failed);
    block->link_shift = copy_or_fill(&spec->link_shift, block->depthwise.outputs, 0, &failed);
    block->scale = copy_or_fill(&spec->scale, block->outputs, 1, &failed);
    block->shift = copy_or_fill(&spec->shift, block->outputs, 0, &failed);
    block->residual_scale = copy_or_fill(&spec->residual_scale, block->outputs, 1, &failed);
    block->gate_taps = spec->gate_kernel.data ? spec->gate_kernel.shape[0] : 0;
    block->gate_kernel = copy_or_fill(&spec->gate_kernel, block->gate_taps, 0, &failed);
    if (spec->final_scale.data) {
        block->final_scale = copy_or_fill(&spec->final_scale, block->outputs, 1, &failed);
        block->final_shift = copy_or_fill(&spec->final_shift, block->outputs, 0, &failed);
        block->final_slope = spec->final_slope;
    }
    block->gives_codes = spec->gives_codes;
    if (failed) {
        block_destroy(block);
        return OUT_OF_MEMORY;
    }
    fold_scales(spec, block);
    *created = block;
    return NULL;
}

static void release(Convolution *convolution) {
    free(convolution->weights);
    free(convolution->whole_bias);
    free(convolution->cancelled);
    free(convolution->bias);
    free(convolution->packed);
    free(convolution->initial);
    free(convolution->spans);
}

void block_destroy(Block *block) {
    if (!block) return;
    release(&block->dense);
    release(&block->depthwise);
    free(block->link_scale);
    free(block->link_shift);
    free(block->scale);
    free(block->shift);
    free(block->residual_scale);
    free(block->gate_kernel);
    free(block->final_scale);
    free(block->final_shift);
    free(block);
}
