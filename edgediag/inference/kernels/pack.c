/* Copying a valid block's constants into the order in which the kernels read them. */
#include <stdlib.h>
#include <string.h>

#include "block.h"

/* Beyond this, a tile of steps a dilation apart would often reach far past the signal. */
enum { LONGEST_SHARED_DILATION = 8 };

const char OUT_OF_MEMORY[] = "out of memory";

/* Zeroed, aligned to a cache line, and readable a whole column past its end. */
static void *allocate(ptrdiff_t count, size_t size, bool *failed) {
    const size_t bytes = (size_t)round_up(count + COLUMN, COLUMN) * size;
    void *memory = aligned_alloc(COLUMN * sizeof(float), bytes);
    *failed |= !memory;
    return memory ? memset(memory, 0, bytes) : NULL;
}

static float value_at(const Tensor *tensor, ptrdiff_t index) {
    return tensor->is_int8 ? (float)((const int8_t *)tensor->data)[index]
                           : ((const float *)tensor->data)[index];
}

static float *copy_or_fill(const Tensor *tensor, ptrdiff_t count, float absent, bool *failed) {
    float *values = allocate(count, sizeof(float), failed);
    for (ptrdiff_t index = 0; values && index < count; index++)
        values[index] = tensor->data ? value_at(tensor, index) : absent;
    return values;
}

/* An int8 word holds four input channels of a dense tap, or four taps of a depthwise channel. */
static void place_weight(Convolution *to, bool is_depthwise, ptrdiff_t output, ptrdiff_t input,
                         ptrdiff_t tap, int zero_code) {
    const float weight = to->weights[(output * to->inputs + input) * to->taps + tap];
    if (weight == 0) return;
    const ptrdiff_t a_word = to->is_int8 ? CODES_A_WORD : 1;
    const ptrdiff_t index = is_depthwise ? tap : tap * to->words_a_tap * a_word + input;
    const ptrdiff_t column = output / COLUMN, term = index / a_word;
    Word *word = &to->packed[(column * to->terms + term) * COLUMN + output % COLUMN];
    if (to->is_int8) {
        *word |= (Word)(uint8_t)(int8_t)weight << (8 * (index % a_word));
        to->initial[output] -= zero_code * (int)weight;
    } else {
        memcpy(word, &weight, sizeof weight);
    }
    if (!to->end_term[column] || term < to->first_term[column]) to->first_term[column] = term;
    if (term >= to->end_term[column]) to->end_term[column] = term + 1;
}

static void pack(const ConvolutionSpec *spec, bool is_depthwise, const Path *path, Convolution *to,
                 bool *failed) {
    if (!spec->weights.data) return;
    const int64_t *shape = spec->weights.shape;
    *to = (Convolution){
        .is_present = true,
        .is_int8 = spec->weights.is_int8,
        .outputs = shape[0],
        .inputs = shape[1],
        .taps = shape[2],
        .stride = spec->stride,
        .dilation = spec->dilation,
        .left = spec->left,
        .right = spec->right,
        .slope = spec->slope,
    };
    const ptrdiff_t a_word = to->is_int8 ? CODES_A_WORD : 1;
    const ptrdiff_t columns = divide_up(to->outputs, COLUMN);
    to->words_a_tap = divide_up(to->inputs, a_word);
    to->terms = is_depthwise ? divide_up(to->taps, a_word) : to->taps * to->words_a_tap;
    to->is_long = is_depthwise && to->terms >= 2 * TERMS_AT_ONCE && to->stride == 1 &&
                  to->dilation <= LONGEST_SHARED_DILATION;
    if (to->is_long) to->terms = round_up(to->terms, TERMS_AT_ONCE);
    to->weights = copy_or_fill(&spec->weights, shape[0] * shape[1] * shape[2], 0, failed);
    to->bias = copy_or_fill(&spec->bias, to->outputs, 0, failed);
    to->packed = allocate(columns * to->terms * COLUMN, sizeof(Word), failed);
    to->initial = allocate(to->outputs, sizeof(int32_t), failed);
    to->first_term = allocate(columns, sizeof(ptrdiff_t), failed);
    to->end_term = allocate(columns, sizeof(ptrdiff_t), failed);
    if (to->is_int8) {
        to->inverse_step = 1 / spec->input_step;
        to->zero = (int)spec->input_zero;
        to->steps = copy_or_fill(&spec->steps, to->outputs, 0, failed);
    }
    if (*failed) return;
    for (ptrdiff_t output = 0; output < to->outputs; output++) {
        if (to->is_int8) to->steps[output] *= spec->input_step;
        for (ptrdiff_t input = 0; input < to->inputs; input++)
            for (ptrdiff_t tap = 0; tap < to->taps; tap++)
                place_weight(to, is_depthwise, output, input, tap, to->zero - path->code_offset);
    }
    for (ptrdiff_t column = 0; column < columns; column++)
        if (!to->end_term[column]) to->end_term[column] = 1; /* A tile adds at least one term. */
    if (to->is_int8 && path->arrange) path->arrange(to->packed, columns * to->terms * COLUMN);
}

static void pack_link(const BlockSpec *spec, Block *block, bool *failed) {
    const Convolution *depthwise = &block->depthwise;
    block->has_link = spec->link_scale.data || spec->link_shift.data;
    block->link_scale = copy_or_fill(&spec->link_scale, depthwise->outputs, 1, failed);
    block->link_shift = copy_or_fill(&spec->link_shift, depthwise->outputs, 0, failed);
    if (*failed || !depthwise->is_int8) return;
    for (ptrdiff_t channel = 0; channel < depthwise->outputs; channel++) {
        block->link_scale[channel] *= depthwise->inverse_step;
        block->link_shift[channel] *= depthwise->inverse_step;
        block->link_shift[channel] += (float)depthwise->zero;
    }
}

const char *block_create(const BlockSpec *spec, const Path *path, Block **created) {
    const char *fault = check_spec(spec);
    if (fault) return fault;
    Block *block = calloc(1, sizeof *block);
    if (!block) return OUT_OF_MEMORY;
    bool failed = false;
    pack(&spec->dense, false, path, &block->dense, &failed);
    pack(&spec->depthwise, true, path, &block->depthwise, &failed);
    pack_link(spec, block, &failed);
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
    block->scale = copy_or_fill(&spec->scale, block->outputs, 1, &failed);
    block->shift = copy_or_fill(&spec->shift, block->outputs, 0, &failed);
    block->residual_scale = copy_or_fill(&spec->residual_scale, block->outputs, 1, &failed);
    block->gate_taps = spec->gate_kernel.data ? spec->gate_kernel.shape[0] : 0;
    block->gate_kernel = copy_or_fill(&spec->gate_kernel, block->gate_taps, 0, &failed);
    if (failed) {
        block_destroy(block);
        return OUT_OF_MEMORY;
    }
    *created = block;
    return NULL;
}

static void release(Convolution *convolution) {
    free(convolution->weights);
    free(convolution->steps);
    free(convolution->bias);
    free(convolution->packed);
    free(convolution->initial);
    free(convolution->first_term);
    free(convolution->end_term);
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
    free(block);
}
