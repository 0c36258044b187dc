/* Everything that a model file could get wrong is refused here, before any kernel runs. */
#include <math.h>

#include "block.h"

/* Far above any network's needs, and low enough that no product of sizes overflows 64 bits. */
enum {
    MOST_CHANNELS = 1 << 16,
    MOST_TAPS = 1 << 12,
    MOST_SPACING = 1 << 12,
    MOST_STEPS = 1 << 24,
    MOST_VALUES = 1 << 27,
    LONGEST_INT8_SUM = 1 << 16, /* With the zero point's share, such a sum fits 32 bits. */
};

static bool is_vector(const Tensor *tensor, int64_t length) {
    return tensor->data && tensor->element == FLOATS && tensor->rank == 1 &&
           tensor->shape[0] == length;
}

static bool is_absent_or_vector(const Tensor *tensor, int64_t length) {
    return !tensor->data || is_vector(tensor, length);
}

static bool is_grid(float step, int64_t zero) {
    return isnormal(step) && step > 0 && within(zero, 0, 255);
}

static const char *check_quantisation(const ConvolutionSpec *spec) {
    const int64_t *shape = spec->weights.shape;
    if (!is_vector(&spec->steps, shape[0])) return "int8 weights need one step for each output";
    for (int64_t output = 0; output < shape[0]; output++)
        if (!(((const float *)spec->steps.data)[output] > 0)) return "a step is not positive";
    if (!is_grid(spec->input_step, spec->input_zero))
        return "an input step or zero point is out of range";
    if (shape[1] * shape[2] > LONGEST_INT8_SUM) return "a sum is too long for 32 bits";
    const int8_t *weights = spec->weights.data;
    for (int64_t index = 0; index < shape[0] * shape[1] * shape[2]; index++)
        if (!within(weights[index], -WEIGHT_LIMIT, WEIGHT_LIMIT))
            return "an int8 weight is outside -63 to 63";
    return NULL;
}

static const char *check_convolution(const ConvolutionSpec *spec) {
    const int64_t *shape = spec->weights.shape;
    if (!spec->weights.data) return NULL;
    if (spec->weights.element == CODES || spec->weights.rank != 3 ||
        !within(shape[0], 1, MOST_CHANNELS) || !within(shape[1], 1, MOST_CHANNELS) ||
        !within(shape[2], 1, MOST_TAPS) ||
        round_up(shape[0], COLUMN) * shape[1] * shape[2] > MOST_VALUES)
        return "weights are not [outputs, inputs, taps] within the limits";
    if (!is_vector(&spec->bias, shape[0])) return "a bias does not have one value for each output";
    if (!within(spec->stride, 1, MOST_SPACING) || !within(spec->dilation, 1, MOST_SPACING) ||
        !within(spec->left, 0, MOST_STEPS) || !within(spec->right, 0, MOST_STEPS))
        return "a stride, dilation or padding is out of range";
    if (!isfinite(spec->slope)) return "a slope is not finite";
    return spec->weights.element == FLOATS ? NULL : check_quantisation(spec);
}

const char *check_spec(const BlockSpec *spec) {
    const Tensor *dense = &spec->dense.weights, *depthwise = &spec->depthwise.weights;
    const char *fault = check_convolution(&spec->dense);
    if (fault || (fault = check_convolution(&spec->depthwise))) return fault;
    const Tensor *sized = dense->data ? dense : depthwise->data ? depthwise : &spec->scale;
    if (!sized->data || sized->rank == 0 || !within(sized->shape[0], 1, MOST_CHANNELS))
        return "a block needs a convolution or a scale";
    const int64_t channels = sized->shape[0];
    if (depthwise->data && (depthwise->shape[0] != channels || depthwise->shape[1] != 1))
        return "depthwise weights are not [channels, 1, taps]";
    if (!within(spec->concatenates, 0, dense->data && depthwise->data))
        return "only a block with both convolutions can concatenate";
    const int64_t outputs = channels * (1 + spec->concatenates);
    if (!is_absent_or_vector(&spec->link_scale, channels) ||
        !is_absent_or_vector(&spec->link_shift, channels) ||
        !is_absent_or_vector(&spec->scale, outputs) ||
        !is_absent_or_vector(&spec->shift, outputs) ||
        !is_absent_or_vector(&spec->final_scale, outputs) ||
        !is_absent_or_vector(&spec->final_shift, outputs) ||
        !is_absent_or_vector(&spec->residual_scale, outputs))
        return "a scale or shift does not have one value for each channel";
    const int64_t taps = spec->gate_kernel.shape[0];
    if (spec->gate_kernel.data &&
        !(is_vector(&spec->gate_kernel, taps) && within(taps, 1, MOST_TAPS) && taps % 2))
        return "the gate's kernel does not have an odd number of taps";
    if (!within(spec->pool, 1, MOST_STEPS) || !within(spec->pools_maximum, 0, 1))
        return "the pooling is out of range";
    if (spec->gives_codes && !is_grid(spec->output_step, spec->output_zero))
        return "an output step or zero point is out of range";
    if (spec->gives_codes && (spec->final_scale.data || (spec->slope != 0 && spec->slope != 1)))
        return "a block that gives codes cannot end in a leaky rectifier or a final stage";
    return isfinite(spec->slope) && isfinite(spec->final_slope) ? NULL : "a slope is not finite";
}

/* The steps that come out, or 0 if none do or the padded input would be too large to hold. */
static ptrdiff_t steps_after(const Convolution *convolution, ptrdiff_t steps) {
    if (!convolution->is_present || !steps) return steps;
    const ptrdiff_t padded = convolution->left + steps + convolution->right;
    const ptrdiff_t reach = (convolution->taps - 1) * convolution->dilation;
    const ptrdiff_t held = padded + (ROW_MULTIPLE + 1) * convolution->stride;
    const ptrdiff_t row =
        convolution->inputs * (convolution->takes_patches ? convolution->taps : 1);
    if (padded <= reach || held * round_up(row, COLUMN) > MOST_VALUES) return 0;
    return (padded - reach - 1) / convolution->stride + 1;
}

static bool has_rows(const Tensor *tensor, int64_t steps, int64_t channels) {
    return tensor->rank == 4 && tensor->shape[0] == 1 && tensor->shape[1] == 1 &&
           tensor->shape[2] == steps && tensor->shape[3] == channels;
}

bool has_values(const Tensor *tensor, int64_t count) {
    int64_t product = 1;
    for (size_t axis = 0; axis < tensor->rank; axis++) {
        if (!within(tensor->shape[axis], 1, count) || product > count) return false;
        product *= tensor->shape[axis];
    }
    return tensor->element == FLOATS && product == count;
}

const char *block_begin(const Block *block, const Tensor *input, const Tensor *residual,
                        const Tensor *gate, Call *call) {
    const int64_t steps = input->shape[2];
    if (!input->data || !has_rows(input, steps, block->inputs) || !within(steps, 1, MOST_STEPS))
        return "the input is not [1, 1, steps, channels] with the block's channels";
    *call = (Call){.input = input->data, .residual = residual->data, .gate = gate->data};
    call->takes_codes = input->element == CODES;
    if (call->takes_codes ? !block->dense.is_int8 : input->element != FLOATS)
        return "the input is neither floats, nor codes for an int8 dense convolution";
    call->residual_channels = residual->shape[3] == 1 ? 1 : block->outputs;
    call->input_steps = steps;
    call->dense_steps = steps_after(&block->dense, steps);
    call->feature_steps = steps_after(&block->depthwise, call->dense_steps);
    call->output_steps = call->feature_steps / block->pool;
    if (!call->output_steps || call->feature_steps * block->outputs > MOST_VALUES)
        return "the input is too short or too long for the block";
    if (block->concatenates && call->dense_steps != call->feature_steps)
        return "the two convolutions give different lengths, which cannot be concatenated";
    if (residual->data && (residual->element != FLOATS ||
                           !has_rows(residual, call->feature_steps, call->residual_channels)))
        return "the residual does not have the shape of the features";
    if (gate->data ? !has_values(gate, block->outputs) : block->gate_taps > 0)
        return "the gate does not have one value for each channel";
    return NULL;
}
