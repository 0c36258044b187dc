/* All that follows the convolutions, in one pass: scale, gated residual, activation, pooling, mean.
 */

/* By 2^n times a polynomial of the remainder, to within a few units in the last place. */
INLINE Floats sigmoid(Floats values) {
    const Floats power = floats_min(floats_max(-values, floats_splat(-80)), floats_splat(80));
    const Ints whole = ints_round(power * 1.44269504f);
    const Floats rest = floats_fma(floats_of(whole), floats_splat(-0.693147181f), power);
    Floats series = floats_splat(1);
    UNROLLED
    for (int order = 7; order > 0; order--)
        series = floats_fma(series, rest * (1.0f / (float)order), floats_splat(1));
    return 1 / floats_fma(series, (Floats)(((Signed)whole + 127) << 23), floats_splat(1));
}

static ptrdiff_t gate_floats(const Block *block) {
    return block->outputs + block->gate_taps + COLUMN;
}

/* What each channel of the residual is multiplied by, in a buffer of gate_floats. */
static void residual_weights(const Block *block, const float *gate, float *weights) {
    const ptrdiff_t taps = block->gate_taps;
    memset(weights, 0, (size_t)gate_floats(block) * sizeof(float));
    if (gate) memcpy(weights + taps / 2, gate, (size_t)block->outputs * sizeof(float));
    /* In place: each result lands on values that no later one reads. */
    for (ptrdiff_t channel = 0; channel < block->outputs; channel += LANES) {
        Floats sums = floats_splat(0);
        for (ptrdiff_t tap = 0; tap < taps; tap++)
            sums = floats_fma(floats_load(weights + channel + tap),
                              floats_splat(block->gate_kernel[tap]), sums);
        const Floats gates = taps   ? sigmoid(sums)
                             : gate ? floats_load(weights + channel)
                                    : floats_splat(1);
        floats_store(weights + channel, gates * floats_load(block->residual_scale + channel));
    }
}

/* Some steps of one column of the features, and the channel of the output where they belong. */
typedef struct {
    ptrdiff_t channel, width, first, steps;
} Piece;

INLINE void finish_rows(const Block *block, const Call *call, Piece piece, const float *features,
                        ptrdiff_t feature_spacing, const float *weights, float *totals,
                        ptrdiff_t width, bool has_residual, ptrdiff_t pool) {
    const ptrdiff_t spacing = block->outputs, channel = piece.channel, steps = piece.steps / pool;
    const bool pools_maximum = block->pools_maximum;
    const float *const residual =
        has_residual ? call->residual + piece.first * spacing + channel : NULL;
    float *const output = call->output + piece.first / pool * spacing + channel;
    const Floats slope = floats_splat(block->slope),
                 share = floats_splat(pools_maximum ? 1 : 1 / (float)pool);
    Floats scale[PARTS], shift[PARTS], weight[PARTS], total[PARTS];
    EACH_PART() {
        scale[part] = floats_load(block->scale + channel + part * LANES);
        shift[part] = floats_load(block->shift + channel + part * LANES);
        weight[part] = floats_load(weights + channel + part * LANES);
        total[part] = floats_splat(0);
    }
    for (ptrdiff_t step = 0; step < steps; step++) {
        Floats pooled[PARTS];
        EACH_PART() pooled[part] = floats_splat(pools_maximum ? -INFINITY : 0);
        for (ptrdiff_t row = step * pool; row < (step + 1) * pool; row++)
            EACH_PART() {
                Floats values = load_part(features + row * feature_spacing, part, width);
                values = floats_fma(values, scale[part], shift[part]);
                if (has_residual)
                    values = floats_fma(load_part(residual + row * spacing, part, width),
                                        weight[part], values);
                values = floats_leaky(values, slope);
                pooled[part] = pool == 1       ? values
                               : pools_maximum ? floats_max(values, pooled[part])
                                               : floats_fma(values, share, pooled[part]);
            }
        EACH_PART() {
            store_part(output + step * spacing, part, width, pooled[part]);
            total[part] += pooled[part];
        }
    }
    EACH_PART()
        store_part(totals + channel, part, width,
                   load_part(totals + channel, part, width) + total[part]);
}

/* Writes a piece of the output, and adds it to each channel's total. It starts on a whole pool. */
SEPARATE void finish(const Block *block, const Call *call, Piece piece, const float *features,
                     ptrdiff_t spacing, const float *weights, float *totals) {
#define ROWS(width, has_residual, pool) \
    finish_rows(block, call, piece, features, spacing, weights, totals, width, has_residual, pool)
    if (piece.width < COLUMN && block->pool == 1 && !call->residual)
        ROWS(piece.width, false, 1);
    else if (piece.width < COLUMN)
        ROWS(piece.width, call->residual, block->pool);
    else if (block->pool > 1)
        ROWS(COLUMN, call->residual, block->pool);
    else if (call->residual)
        ROWS(COLUMN, true, 1);
    else
        ROWS(COLUMN, false, 1);
#undef ROWS
}
