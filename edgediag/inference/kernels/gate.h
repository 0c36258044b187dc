/* The weight of each channel of a block's residual. */

/* Each step of a sigmoid is a long wait for the one before, so this many go side by side. */
enum { GATES = 8, GATED_CHANNELS = GATES * LANES };

/* By 2^n times a polynomial of the remainder, to within a few units in the last place. */
INLINE void sigmoid(Floats *values, int count) {
    Floats rest[GATES], series[GATES];
    Ints whole[GATES];
    EACH(part, count) {
        const Floats power =
            floats_min(floats_max(-values[part], floats_splat(-80)), floats_splat(80));
        whole[part] = ints_round(power * 1.44269504f);
        rest[part] = floats_fma(floats_of(whole[part]), floats_splat(-0.693147181f), power);
        series[part] = floats_splat(1);
    }
    EACH(index, 7)
        EACH(part, count)
            series[part] =
                floats_fma(series[part], rest[part] * (1.0f / (float)(7 - index)), floats_splat(1));
    EACH(part, count) {
        const Floats power_of_two = (Floats)(((Signed)whole[part] + 127) << 23);
        values[part] = 1 / floats_fma(series[part], power_of_two, floats_splat(1));
    }
}

static ptrdiff_t gate_floats(const Block *block) {
    return round_up(block->outputs, GATED_CHANNELS) + block->gate_taps + COLUMN;
}

/* What each channel of the residual is multiplied by, in a buffer of gate_floats. */
static void residual_weights(const Block *block, const float *gate, float *weights) {
    const ptrdiff_t taps = block->gate_taps;
    memset(weights, 0, (size_t)gate_floats(block) * sizeof(float));
    memcpy(weights + taps / 2, gate ? gate : block->residual_scale,
           (size_t)block->outputs * sizeof(float));
    /* In place: each result lands on values that no later one reads. */
    for (float *some = weights; taps && some < weights + block->outputs; some += GATED_CHANNELS) {
        Floats gates[GATES];
        EACH(part, GATES) gates[part] = floats_splat(0);
        for (ptrdiff_t tap = 0; tap < taps; tap++)
            EACH(part, GATES)
                gates[part] = floats_fma_by(floats_load(some + part * LANES + tap),
                                            block->gate_kernel[tap], gates[part]);
        sigmoid(gates, GATES);
        EACH(part, GATES) floats_store(some + part * LANES, gates[part]);
    }
    for (ptrdiff_t channel = 0; gate && channel < block->outputs; channel += LANES)
        floats_store(weights + channel,
                     floats_load(weights + channel) * floats_load(block->residual_scale + channel));
}
