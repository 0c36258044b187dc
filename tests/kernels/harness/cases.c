#include "cases.h"

#include <math.h>
#include <string.h>

static uint64_t state;

void seed_with(uint64_t seed) { state = seed; }

/* SplitMix64, so that neighbouring seeds give unrelated cases. */
int64_t between(int64_t least, int64_t most) {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return least + (int64_t)((bits ^ bits >> 31) % (uint64_t)(most - least + 1));
}

static bool one_in(int64_t count) { return between(1, count) == 1; }
static float any_slope(void) { return ONE_OF(float, 1, 0, 0.25f, -0.4f, 1.5f); }

static int64_t values_in(const Tensor *tensor) {
    int64_t count = 1;
    for (size_t axis = 0; axis < tensor->rank; axis++) count *= tensor->shape[axis];
    return count;
}

Tensor random_tensor(Element element, size_t rank, const int64_t *shape, float size) {
    Tensor tensor = {.element = element, .rank = rank};
    memcpy(tensor.shape, shape, rank * sizeof *shape);
    const int64_t count = values_in(&tensor);
    void *data = buffer((size_t)count * (element == FLOATS ? sizeof(float) : 1));
    for (int64_t index = 0; index < count; index++)
        if (element == CODES)
            ((uint8_t *)data)[index] = (uint8_t)between(0, 255);
        else if (element == WEIGHT_BYTES)
            ((int8_t *)data)[index] = (int8_t)between(-WEIGHT_LIMIT, WEIGHT_LIMIT);
        else
            ((float *)data)[index] = size * (float)between(-99999, 99999) / 99999;
    tensor.data = data;
    return tensor;
}

static Tensor vector(int64_t length, float size) { return random_tensor(FLOATS, 1, &length, size); }
static Tensor maybe_vector(int64_t length) { return one_in(2) ? vector(length, 2) : (Tensor){0}; }

static Tensor rows(int64_t steps, int64_t channels) {
    return random_tensor(FLOATS, 4, (int64_t[]){1, 1, steps, channels}, 2);
}

/* The kernels skip terms that are zero throughout a column, and sum bytes in narrow registers. */
static void pattern_weights(Tensor *weights) {
    enum { RANDOM, EDGE_TAPS_ZERO, COLUMNS_ZERO, ALL_HIGHEST, ALL_LOWEST, LIGHT };
    const int pattern = ONE_OF(int, RANDOM, RANDOM, RANDOM, EDGE_TAPS_ZERO, COLUMNS_ZERO,
                               ALL_HIGHEST, ALL_LOWEST, LIGHT, EDGE_TAPS_ZERO);
    const int64_t taps = weights->shape[2],
                  a_column = ONE_OF(int, 6, COLUMN) * weights->shape[1] * taps;
    /* Four of 32 are just light, and one of 33 among them is not. */
    const int most = pattern == LIGHT || one_in(3) ? ONE_OF(int, 32, 32, 33) : WEIGHT_LIMIT,
              lean = ONE_OF(int, -40, 0, 40);
    for (int64_t index = 0;
         weights->element == WEIGHT_BYTES && most < WEIGHT_LIMIT && index < values_in(weights);
         index++) {
        int8_t *weight = (int8_t *)weights->data + index;
        *weight = (int8_t)larger(smaller(*weight + lean, most), -most);
    }
    int64_t first = 0, end = taps;
    for (int64_t index = 0; pattern != RANDOM && index < values_in(weights); index++) {
        if (index % a_column == 0 && pattern == COLUMNS_ZERO) end = one_in(2) ? 0 : taps;
        if (index % a_column == 0 && pattern == EDGE_TAPS_ZERO && (!index || one_in(2))) {
            first = between(0, taps - 1);
            end = between(first + 1, taps);
        }
        const int sign = (pattern == ALL_HIGHEST) - (pattern == ALL_LOWEST);
        if (!sign && first <= index % taps && index % taps < end) continue;
        if (weights->element == WEIGHT_BYTES)
            ((int8_t *)weights->data)[index] = (int8_t)(sign * WEIGHT_LIMIT);
        else
            ((float *)weights->data)[index] = (float)sign / 8;
    }
}

/* Updates `steps` to the number that come out. */
static ConvolutionSpec convolution(bool is_int8, int64_t outputs, int64_t inputs, int64_t taps,
                                   bool keeps_length, int64_t *steps) {
    const float size = 2 / sqrtf((float)(inputs * taps));
    ConvolutionSpec spec = {0};
    spec.weights =
        random_tensor(is_int8 ? WEIGHT_BYTES : FLOATS, 3, (int64_t[]){outputs, inputs, taps}, size);
    pattern_weights(&spec.weights);
    spec.bias = vector(outputs, 0.5f);
    spec.slope = any_slope();
    if (is_int8) {
        spec.steps = vector(outputs, size / WEIGHT_LIMIT);
        float *values = (float *)spec.steps.data;
        for (int64_t output = 0; output < outputs; output++)
            values[output] = fabsf(values[output]) + size / 1000;
        /* A dead channel, whose bias is too large for the sums to have an origin. */
        if (one_in(8)) values[0] *= 1e-6f;
        spec.input_step = ONE_OF(float, 1.0f / 64, 0.0173f, 0.003f);
        spec.input_zero = one_in(2) ? between(0, 255) : ONE_OF(int, 0, 128, 255);
    }
    spec.dilation = ONE_OF(int, 1, 1, 1, 2, 3, 4, 5, 8, 9);
    spec.stride = keeps_length ? 1 : ONE_OF(int, 1, 1, 1, 2, 2, 3, 4, 8, 19);
    const int64_t reach = (taps - 1) * spec.dilation;
    const int64_t excess = !keeps_length && one_in(4) ? 40 : 0;
    spec.left = one_in(4) ? reach / 2 : between(0, reach + excess);
    spec.right = keeps_length ? reach - spec.left : between(0, reach + excess);
    if (spec.left + *steps + spec.right <= reach) spec.right = reach + 1 - *steps - spec.left;
    *steps = (spec.left + *steps + spec.right - reach - 1) / spec.stride + 1;
    return spec;
}

/* Only rounding to codes gives infinity and NaN one right answer: in float, it would depend on
 * whether a weight of zero is skipped. */
static void pattern_input(Tensor *input, bool is_quantised) {
    enum { RANDOM, SPIKES, ALL_HIGH, ALL_LOW, TIES };
    const int pattern = ONE_OF(int, RANDOM, RANDOM, RANDOM, SPIKES, ALL_HIGH, ALL_LOW, TIES);
    const float huge = is_quantised ? ONE_OF(float, 1e3f, 3e9f, 3e38f, INFINITY) : 1e20f;
    float *values = (float *)input->data;
    for (int64_t index = 0; index < values_in(input); index++)
        if (pattern == SPIKES && one_in(8))
            values[index] =
                ONE_OF(float, huge, -huge, is_quantised ? NAN : 0, is_quantised ? -NAN : 0);
        else if (pattern == ALL_HIGH || pattern == ALL_LOW)
            values[index] = pattern == ALL_HIGH ? huge : -huge;
        else if (pattern == TIES)
            values[index] = (float)between(-256, 256) / 128;
}

static int64_t any_width(int64_t most) {
    return one_in(2) ? between(1, most) : smaller(most, ONE_OF(int, 1, 2, 8, 15, 16, 17, 32, 64));
}

static void add_residual(Case *drawn, int64_t steps, int64_t channels) {
    drawn->residual = rows(steps, one_in(3) ? 1 : channels);
    drawn->spec.residual_scale = maybe_vector(channels);
    if (one_in(3)) return;
    drawn->gate = random_tensor(FLOATS, 2, (int64_t[]){1, channels}, ONE_OF(float, 2, 2, 500));
    if (one_in(2)) drawn->spec.gate_kernel = vector(ONE_OF(int, 1, 3, 5, 41), 1);
}

/* Codes in or out, or a final stage, wherever the block allows them. */
static void choose_ends(Case *drawn, int64_t outputs) {
    BlockSpec *spec = &drawn->spec;
    if (spec->dense.weights.element == WEIGHT_BYTES && one_in(3))
        drawn->input = random_tensor(CODES, 4, drawn->input.shape, 0);
    if ((spec->slope == 0 || spec->slope == 1) && one_in(2)) {
        spec->gives_codes = true;
        spec->output_step = ONE_OF(float, 0.01f, 0.05f);
        spec->output_zero = one_in(2) ? 0 : between(0, 255);
        return;
    }
    if (one_in(3)) {
        spec->final_scale = vector(outputs, 2);
        spec->final_shift = maybe_vector(outputs);
        spec->final_slope = any_slope();
    }
    drawn->wants_only_mean = drawn->wants_mean && one_in(2);
}

/* The blocks of the two main networks have code of their own, which chance alone would not reach.
 */
Case network_case(int64_t most_channels, int64_t most_steps) {
    enum { STEM, FUSION, ACTIVATION, PROJECTION, GHOST, SHORTCUT };
    const int kind = (int)between(STEM, SHORTCUT);
    const bool is_stem = kind == STEM || kind == PROJECTION || (kind == GHOST && one_in(2));
    const int64_t inputs = is_stem ? between(1, 3) : any_width(most_channels);
    const int64_t width = kind == ACTIVATION ? inputs : any_width(most_channels);
    int64_t steps = between(4, most_steps);
    Case drawn = {.input = rows(steps, inputs), .spec = {.slope = 1, .pool = 1}};
    BlockSpec *spec = &drawn.spec;
    if (kind != ACTIVATION) {
        spec->dense = convolution(!is_stem || (kind == STEM && one_in(2)), width, inputs,
                                  ONE_OF(int, 1, 3, 7), true, &steps);
        spec->dense.slope = kind == GHOST ? 0 : kind == STEM || kind == FUSION ? 0.25f : 1;
    }
    if (kind == FUSION || kind == GHOST) {
        spec->depthwise =
            convolution(kind == FUSION, width, 1, kind == FUSION ? 63 : 3, true, &steps);
        spec->depthwise.slope = spec->dense.slope;
        spec->concatenates = true;
    }
    const int64_t outputs = width * (1 + spec->concatenates);
    if (kind == FUSION || kind == ACTIVATION) {
        spec->scale = vector(outputs, 2);
        spec->shift = vector(outputs, 2);
        spec->slope = 0.3f;
    }
    if (kind == FUSION || kind == SHORTCUT) add_residual(&drawn, steps, outputs);
    if (kind == SHORTCUT) {
        spec->slope = 0;
        spec->pool = ONE_OF(int, 2, 4);
    }
    drawn.wants_mean = kind == FUSION ? one_in(2) : kind != PROJECTION && kind != GHOST;
    choose_ends(&drawn, outputs);
    return drawn;
}

Case random_case(int64_t most_channels, int64_t most_steps) {
    enum { NEITHER, DENSE, DEPTHWISE, BOTH, CONCATENATED };
    const int form = ONE_OF(int, NEITHER, DENSE, DENSE, DEPTHWISE, DEPTHWISE, BOTH, CONCATENATED);
    int64_t channels = any_width(most_channels);
    int64_t steps = one_in(3) ? smaller(most_steps, ONE_OF(int, 1, 2, 15, 16, 17, 63, 64, 65, 128))
                              : between(1, most_steps);
    Case drawn = {.input = rows(steps, channels)};
    BlockSpec *spec = &drawn.spec;
    if (form != NEITHER && form != DEPTHWISE) {
        const int64_t outputs = any_width(most_channels);
        const int64_t taps = channels < 8 && one_in(3) ? 64 : ONE_OF(int, 1, 1, 1, 2, 3, 4, 7, 9);
        spec->dense = convolution(!one_in(3), outputs, channels, taps, one_in(3), &steps);
        channels = outputs;
    }
    if (form >= DEPTHWISE) {
        const int64_t taps = ONE_OF(int, 1, 2, 3, 4, 5, 9, 30, 63, 64, 70);
        spec->depthwise =
            convolution(!one_in(3), channels, 1, taps, form == CONCATENATED || one_in(3), &steps);
        spec->link_scale = maybe_vector(channels);
        spec->link_shift = maybe_vector(channels);
    }
    pattern_input(
        &drawn.input,
        (form == DEPTHWISE ? &spec->depthwise : &spec->dense)->weights.element == WEIGHT_BYTES);
    spec->concatenates = form == CONCATENATED;
    channels *= 1 + spec->concatenates;
    spec->scale = form == NEITHER ? vector(channels, 2) : maybe_vector(channels);
    spec->shift = maybe_vector(channels);
    spec->slope = any_slope();
    spec->pool = smaller(steps, ONE_OF(int, 1, 1, 1, 1, 2, 2, 3, 4, 5, 7, 64, 100));
    spec->pools_maximum = one_in(2);
    if (one_in(2)) add_residual(&drawn, steps, channels);
    drawn.wants_mean = one_in(2);
    choose_ends(&drawn, channels);
    return drawn;
}
