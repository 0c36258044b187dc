/* The fused block of README.md, apart from onnxruntime and from any one processor. */
#ifndef EDGEDIAG_BLOCK_H
#define EDGEDIAG_BLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    COLUMN = 16,       /* Channels worked on together: one cache line of floats. */
    ROW_MULTIPLE = 16, /* Buffers are rounded up to this many rows, so that no tile is partial. */
    CODES_A_WORD = 4,  /* 8-bit values that one 32-bit lane multiplies at once. */
    WORDS_A_TERM = 4,  /* Of weights, for each channel, in the loops that take several at once. */
    WEIGHT_LIMIT = 63,
};

/* Floats near this one are 1 apart. So adding it rounds, and leaves the integer in the low bits. */
#define ROUNDER 0x1.8p23f
enum { ROUNDER_BITS = 0x4b400000 };

/* A value on its way to a code is a float of 1 + (code + 0.5) / 256, so the code is the top of its
 * fraction. The bits of floats rise with their values, which lets shifts and narrows saturate. */
enum { CODE_SHIFT = 15, LOWEST_CODE_BITS = 0x3f800000 >> CODE_SHIFT };

/* ---- What a model file says. Nothing here is trusted. ---- */

/* Weights are floats or signed bytes. Activations are floats or codes of 0 to 255. */
typedef enum { FLOATS, WEIGHT_BYTES, CODES } Element;

typedef struct {
    const void *data; /* NULL if absent. */
    Element element;
    size_t rank;
    int64_t shape[4];
} Tensor;

typedef struct {
    Tensor weights, steps, bias;
    int64_t stride, dilation, left, right;
    float slope, input_step;
    int64_t input_zero;
} ConvolutionSpec;

typedef struct {
    ConvolutionSpec dense, depthwise;
    Tensor gate_kernel, link_scale, link_shift, scale, shift, residual_scale, final_scale,
        final_shift;
    int64_t concatenates, pool, pools_maximum;
    float slope, final_slope;
    bool gives_codes;
    float output_step;
    int64_t output_zero;
} BlockSpec;

/* ---- A block that has been validated and packed. It is never written again. ---- */

/* Four 8-bit values, or the bits of one float. */
typedef uint32_t __attribute__((may_alias)) Word;

/* The inner loop that a vector path runs. Each turn of it adds one term to the sums. */
typedef enum {
    NO_CONVOLUTION,
    DENSE_CODES,      /* A term is sixteen input channels of one tap. */
    NARROW_CODES,     /* The same, but each half of a register skips its own zeros. */
    DENSE_FLOATS,     /* Four input channels of one tap. */
    DENSE_FEW_INPUTS, /* In float, one input channel of one tap. */
    DEPTHWISE_CODES,  /* Four taps. */
    DEPTHWISE_FLOATS, /* One tap. */
    SLIDING_CODES,    /* Four taps in each alignment. Steps a dilation apart share inputs. */
    SLIDING_FLOATS,   /* Four taps, likewise shared. */
    THREE_FLOATS,     /* The same with three taps, which are the only term. */
} Loop;

/* From `first` up to `end`, and never empty. */
typedef struct {
    int32_t first, end;
} Span;

/* The 256 values that an activation is rounded to. A scale and a shift put it on its way. */
typedef struct {
    int zero;
    float scale;
    float shifts[COLUMN]; /* The same in every lane. */
} Grid;

/* In INT8 a sum is activated as it is. Its step is part of the scale or the link that follows. */
typedef struct {
    bool is_present, is_int8;
    bool is_light;      /* The four products that AVX2 would add in 16 bits always fit them. */
    bool takes_patches; /* Of few inputs: all that one sum reads is taken as one long row. */
    ptrdiff_t inputs, outputs, taps, stride, dilation, left, right;
    float slope;
    Grid grid;      /* Of its input. */
    float *weights; /* [outputs][inputs][taps], as in the file: for the reference path. */
    float *bias;
    int32_t *whole_bias;
    /* What a sum of zero is held as. In INT8 it is ROUNDER if every sum is small enough to be added
     * to its bits, which saves converting it. The scale or the link that follows takes it off. */
    float origin;
    float padding; /* What a float input of zero is held as. */
    bool is_scaled;
    /* For the vector paths. */
    Loop loop;
    ptrdiff_t terms;
    Word *packed; /* [registers][terms][words_a_term][lanes] */
    Span *spans;  /* For each register or its halves: outside these terms, every weight is zero. */
    int32_t *initial; /* The bias and the origin, and what cancels the zero point. */
    /* SLIDING_CODES leaves out terms that are all padding, so it cancels the zero point by a
     * running total over the terms: [registers][terms + 1][words_a_term][lanes]. */
    int32_t *cancelled;
} Convolution;

typedef struct Path Path;
typedef struct Step Step;

/* Every array of one value a channel can be read a whole column past its end. */
typedef struct {
    const Path *path;
    Convolution dense, depthwise;
    ptrdiff_t inputs, outputs, pool, gate_taps;
    bool concatenates, pools_maximum, has_link, gives_codes;
    bool links_in_tiles; /* The dense tiles apply the link, in place of the scale if they finish. */
    float slope, final_slope;
    /* If it gives codes, its own scale and shift put values on their way. Otherwise 1 and 0. */
    float output_scale, origin;
    float *link_scale,
        *link_shift; /* Before an int8 depthwise convolution, they put it on its way. */
    float *scale, *shift, *residual_scale, *gate_kernel;
    float *final_scale, *final_shift; /* NULL if it has no final stage. */
} Block;

/* One call. Tensors are [steps][channels], and all but `input` may be NULL.
 * An output of the input's shape and element may be the input's own memory. */
typedef struct {
    const void *input;
    const float *residual, *gate;
    void *output;
    float *mean;
    bool takes_codes;
    ptrdiff_t residual_channels; /* The block's, or one for all of them. */
    ptrdiff_t input_steps, dense_steps, feature_steps, output_steps;
} Call;

struct Path {
    const char *name;
    int code_offset; /* Subtracted from codes of 0 to 255, where the processor wants them signed. */
    int lanes;       /* Channels in a register. */
    bool has_halves; /* Whether it has NARROW_CODES. */
    int alignments;  /* Of the taps, that SLIDING_CODES needs: 4, or 2 if it can shift its codes. */
    /* Puts a layer's `count` words of int8 weights in the order that its loop wants, or NULL. */
    void (*arrange)(Convolution *layer, ptrdiff_t count);
    /* `scratch` starts on a cache line, and holds `scratch_words` of anything. */
    ptrdiff_t (*scratch_words)(const Block *block, const Call *call);
    void (*run)(const Block *block, const Call *call, Word *scratch);
    bool (*run_step)(const Step *step); /* Of a head. False, or NULL, leaves it to plain C. */
};

/* Functions that return a string give NULL on success, and otherwise what was wrong. */

const char *check_spec(const BlockSpec *spec);
const char *block_create(const BlockSpec *spec, const Path *path, Block **block);
void block_destroy(Block *block);

/* Checks the tensors' shapes, and fills in all of `call` but `output` and `mean`. */
const char *block_begin(const Block *block, const Tensor *input, const Tensor *residual,
                        const Tensor *gate, Call *call);

/* Whether it is a float tensor of `count` values, in any shape. */
bool has_values(const Tensor *tensor, int64_t count);

/* The paths that this processor can run, best first and the reference last. Returns the count. */
enum { MOST_PATHS = 3 };
size_t usable_paths(const Path *paths[MOST_PATHS]);

extern const char OUT_OF_MEMORY[];

static inline bool within(int64_t value, int64_t least, int64_t most) {
    return least <= value && value <= most;
}

static inline ptrdiff_t divide_up(ptrdiff_t value, ptrdiff_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline ptrdiff_t round_up(ptrdiff_t value, ptrdiff_t multiple) {
    return divide_up(value, multiple) * multiple;
}

static inline ptrdiff_t smaller(ptrdiff_t first, ptrdiff_t second) {
    return first < second ? first : second;
}

static inline ptrdiff_t larger(ptrdiff_t first, ptrdiff_t second) {
    return first > second ? first : second;
}

static inline bool is_dense_codes(Loop loop) { return loop == DENSE_CODES || loop == NARROW_CODES; }

static inline bool is_dense(Loop loop) {
    return is_dense_codes(loop) || loop == DENSE_FLOATS || loop == DENSE_FEW_INPUTS;
}

static inline bool has_codes(Loop loop) {
    return is_dense_codes(loop) || loop == DEPTHWISE_CODES || loop == SLIDING_CODES;
}

static inline bool slides(Loop loop) {
    return loop == SLIDING_CODES || loop == SLIDING_FLOATS || loop == THREE_FLOATS;
}

static inline int words_a_term(Loop loop) {
    return is_dense_codes(loop) || loop == DENSE_FLOATS || slides(loop) ? WORDS_A_TERM : 1;
}

#endif
