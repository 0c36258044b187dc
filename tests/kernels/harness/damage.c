#include <math.h>

#include "cases.h"

static void damage_integer(BlockSpec *spec, ConvolutionSpec *layer) {
    int64_t *field = ONE_OF(int64_t *, &layer->stride, &layer->dilation, &layer->left,
                            &layer->right, &layer->input_zero, &spec->concatenates, &spec->pool,
                            &spec->pools_maximum, &spec->output_zero);
    *field = ONE_OF(int64_t, INT64_MIN, -1, 0, 1, 2, 3, 256, 4096, 4097, (1 << 24) + 1, INT32_MAX,
                    (1LL << 32) + 1, INT64_MAX);
}

static void damage_float(BlockSpec *spec, ConvolutionSpec *layer) {
    float *field = ONE_OF(float *, &layer->slope, &layer->input_step, &spec->slope,
                          &spec->output_step, &spec->final_slope);
    *field = ONE_OF(float, NAN, INFINITY, -INFINITY, 0, -1, 1e-44f, 2e-38f, 3e38f);
}

static void damage_value(Tensor *tensor) {
    if (tensor->data && tensor->element != FLOATS)
        *(int8_t *)tensor->data = ONE_OF(int8_t, -128, -64, 64, 127);
    else if (tensor->data)
        *(float *)tensor->data = ONE_OF(float, NAN, INFINITY, -3e38f);
}

static void damage_shape(Tensor *tensor) {
    const size_t rank = between(0, 2) ? tensor->rank : (size_t)between(0, 4);
    int64_t shape[4];
    for (size_t axis = 0; axis < rank; axis++)
        shape[axis] = axis < tensor->rank ? tensor->shape[axis] : 1;
    if (rank) {
        int64_t *length = &shape[between(0, (int64_t)rank - 1)];
        *length = ONE_OF(int64_t, 1, *length, *length + 1, *length * 2, *length - (*length > 1));
    }
    *tensor = random_tensor(between(0, 4) ? tensor->element : (Element)between(FLOATS, CODES), rank,
                            shape, 1);
}

void damage(Case *drawn) {
    BlockSpec *spec = &drawn->spec;
    ConvolutionSpec *layer = between(0, 1) ? &spec->dense : &spec->depthwise;
    Tensor *tensor = ONE_OF(Tensor *, &layer->weights, &layer->weights, &layer->steps, &layer->bias,
                            &spec->gate_kernel, &spec->link_scale, &spec->link_shift, &spec->scale,
                            &spec->shift, &spec->residual_scale, &spec->final_scale,
                            &spec->final_shift, &drawn->input, &drawn->residual, &drawn->gate);
    const int64_t kind = between(0, 9);
    if (kind < 3)
        damage_integer(spec, layer);
    else if (kind == 3)
        damage_float(spec, layer);
    else if (kind == 4)
        damage_value(tensor);
    else if (kind == 5)
        *tensor = (Tensor){0};
    else
        damage_shape(tensor);
}
