/* From a window's samples to probabilities: the scaling, the blocks and the head. */
#include "edgediag_network.h"

enum {
    INPUT_SPACING = EDGEDIAG_CHANNELS * (1 + EDGEDIAG_FINE_INPUT),
    SIXTEENTHS = 16,
    LARGEST = 127 * SIXTEENTHS
};

/* The network takes each sample less `centre`, times `gain`. */
typedef struct {
    float centre, gain;
} Line;

static Line scaling_of(Statistics window, int channel) {
    const float span = window.high - window.low;
    switch ((Scaling)EDGEDIAG_SCALING) {
        case STANDARDISED:
            return (Line){window.mean, 1 / window.deviation};
        case FROM_0_TO_1:
            return (Line){window.low, 1 / span};
        case FROM_MINUS_1_TO_1:
            return (Line){window.low + span / 2, 2 / span};
        case BY_PEAK:
            return (Line){0, 1 / (window.high > -window.low ? window.high : -window.low)};
        case BY_LEVEL: {
            const float relative = window.deviation / edgediag_typical_rms[channel];
            return (Line){
                window.mean,
                edgediag_exp(EDGEDIAG_LEVEL_EXPONENT * edgediag_log(relative)) / window.deviation};
        }
        default:
            return (Line){0, 1};
    }
}

static void write_input(const float *samples, Statistics window, int channel) {
    const Line line = scaling_of(window, channel);
    const float gain = line.gain * edgediag_codes_a_unit[channel] * SIXTEENTHS;
    const bool fits = (window.high - line.centre) * gain <= LARGEST &&
                      (window.low - line.centre) * gain >= -LARGEST;
    int8_t *to = (int8_t *)arena_at(EDGEDIAG_INPUT_PLACE) + channel;
    for (int index = 0; index < EDGEDIAG_WINDOW; index++) {
        float value = (samples[index] - line.centre) * gain;
        if (!fits) value = value > LARGEST ? LARGEST : value > -LARGEST ? value : -LARGEST;
        const int32_t fine = nearest(EDGEDIAG_FINE_INPUT ? value : value / SIXTEENTHS);
        const int32_t code = EDGEDIAG_FINE_INPUT ? (fine + SIXTEENTHS / 2) >> 4 : fine;
        to[index * INPUT_SPACING] = (int8_t)code;
        if (EDGEDIAG_FINE_INPUT)
            to[index * INPUT_SPACING + EDGEDIAG_CHANNELS] = (int8_t)(fine - SIXTEENTHS * code);
    }
}

/* Returns `hash`, with every integer that it read mixed in as by FNV-1a. */
static uint32_t read_result(const Reading *reading, uint32_t hash) {
    const int8_t *codes = arena_at(reading->source);
    float *result = arena_at(reading->result);
    for (int channel = 0; channel < reading->channels; channel++)
        for (int step = 0; step < reading->steps; step++) {
            const int32_t value = reading->is_totals
                                      ? edgediag_arena.words[reading->source / 4 + channel]
                                      : codes[step * reading->spacing + channel];
            *result++ = (float)(value - reading->zero) * value_of(reading->units, channel);
            hash = (hash ^ (uint32_t)value) * 16777619u;
        }
    return hash;
}

const float *edgediag_run_network(const float *window, const Statistics *statistics,
                                  uint32_t *fingerprint) {
    uint32_t hash = 2166136261u;
    for (int channel = 0; channel < EDGEDIAG_CHANNELS; channel++)
        write_input(window + channel * EDGEDIAG_WINDOW, statistics[channel], channel);
    edgediag_run_blocks();
    for (int index = 0; index < EDGEDIAG_READINGS; index++)
        hash = read_result(edgediag_readings + index, hash);
    for (int index = 0; index < EDGEDIAG_STEPS; index++) edgediag_run_step(edgediag_steps + index);
    if (fingerprint) *fingerprint = hash;
    return edgediag_steps[EDGEDIAG_STEPS - 1].result;
}
