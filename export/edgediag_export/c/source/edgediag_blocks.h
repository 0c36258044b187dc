/* The fused blocks that a network is a chain of. Tensors are [steps][channels], in signed bytes.
 *
 *     dense     = activate(convolve(input))
 *     depthwise = activate(convolve_each_channel(link(dense)))
 *     output    = pool(activate(scale([dense, depthwise], or the last of them) + gate * residual))
 *
 * Every part is optional. Places are offsets in the arena, and a tensor's is that of its step 0.
 */
#ifndef EDGEDIAG_BLOCKS_H
#define EDGEDIAG_BLOCKS_H

#include "edgediag_kernels.h"

enum { NOWHERE = -1 };

/* Some channels on their way from sums to codes. */
typedef struct {
    Finish *finish;
    const int32_t *channels;
    int32_t words; /* For each channel. */
} Stage;

typedef struct {
    const int8_t *weights;
    Filter *filter;
    int32_t taps, tap_spacing, stride, dilation, left;
    Stage link;
    Stage second; /* Of its own sums. */
    int32_t input_steps;
    int32_t channels_filtered; /* At once: as many as the block's sums have room for. */
    /* What it reads lies [channels][spacing] at `place`, with `zero` for padding. */
    int32_t place, spacing, zero;
} Depthwise;

typedef struct {
    const int32_t *weights;
    int32_t spacing, channel_spacing, zero;
} Residual;

typedef struct {
    const Dense *dense;
    Stage first; /* Of the dense sums, or of the bare residual. */
    int32_t input_spacing, stride, left;
    int32_t width; /* The channels of either convolution. */
    int32_t outputs, pool, last_knee;
    int16_t last_bend;
    bool pools_maximum;
    bool stores; /* Otherwise only its totals are wanted. */
    int32_t totals, sums, staging;
    const Residual *residual;
    const Depthwise *depthwise;
} Block;

/* Scales a residual's weights by the sigmoid of its means, convolved along the channels. */
typedef struct {
    const float *kernel;
    Values weights;
    Values units; /* What a total stands for, in each channel. */
    int32_t taps, channels, total_of_zeros;
    int32_t totals, means, gated;
} Gate;

/* Makes `count` steps of the output from `first` on. The input must hold its own padding. */
void edgediag_run_block(const Block *block, int first, int count, int32_t input, int32_t residual,
                        int32_t output);
void edgediag_run_gate(const Gate *gate);
void edgediag_fill(int32_t place, int count, int value);
/* To a lower place. */
void edgediag_move(int32_t to, int32_t from, int count);
/* The sums of up to SUM_ROWS steps, whose inputs begin `spacing` bytes apart. */
void edgediag_convolve(const Dense *layer, const int8_t *input, int spacing, int count,
                       int32_t *sums, int32_t *staging);

/* The order of the calls. */
void edgediag_run_blocks(void);

#endif
