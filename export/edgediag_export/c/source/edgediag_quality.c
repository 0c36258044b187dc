/* Telling a window that the sensor spoiled from one that can be classified. */
#include "edgediag_core.h"

enum { COUNT = EDGEDIAG_WINDOW };
enum {
    FLICKER_LEVELS = 3,
    MOST_FLAT_LEVELS = 8,
    PILE_UP = 3,
    TONE_HALF_WIDTH = 4,
    FEWEST_HELD_VALUES = 16
};
/* A span of a few float steps of the offset is rounding, not vibration. */
#define ROUNDING 4e-7f
/* Beyond this, a window's sum of squares may not fit a float. */
#define LARGEST_SAMPLE 1e17f

static int count_of(const float *values, int count, float wanted) {
    int found = 0;
    for (int index = 0; index < count; index++) found += values[index] == wanted;
    return found;
}

/* Takes every copy of the first value out of a list, and returns how many there were. */
static int take_first(float *values, int *count) {
    const float first = values[0];
    const int before = *count;
    *count = 0;
    for (int index = 0; index < before; index++)
        if (values[index] != first) values[(*count)++] = values[index];
    return before - *count;
}

/* The number of different values, up to `most`. `commonest` gets the three highest counts. */
static int count_levels(float *values, int count, int most, int commonest[FLICKER_LEVELS]) {
    int levels = 0;
    for (int rank = 0; rank < FLICKER_LEVELS; rank++) commonest[rank] = 0;
    for (; count && levels < most; levels++) {
        int copies = take_first(values, &count);
        for (int rank = 0; rank < FLICKER_LEVELS; rank++) {
            const int lower = smaller(copies, commonest[rank]);
            commonest[rank] = larger(copies, commonest[rank]);
            copies = lower;
        }
    }
    return levels;
}

/* Whether the signal is below the converter's resolution. Rare impacts add many levels. */
static bool only_flickers(const float *samples) {
    int commonest[FLICKER_LEVELS];
    for (int index = 0; index < COUNT; index++) edgediag_arena.floats[index] = samples[index];
    return count_levels(edgediag_arena.floats, COUNT, MOST_FLAT_LEVELS + 1, commonest) <=
               MOST_FLAT_LEVELS &&
           100 * (commonest[0] + commonest[1] + commonest[2]) >= 99 * COUNT;
}

/* A sine in step with the sample clock repeats its peak value without being clipped. */
static bool is_tone(const float *samples, const Statistics *statistics) {
    const float *power = edgediag_power(samples, statistics, HANN);
    float near = 0, far = 0;
    int peak = 0;
    for (int bin = 0; bin < BINS; bin++)
        if (power[bin] > power[peak]) peak = bin;
    for (int bin = 0; bin < BINS; bin++)
        *(bin >= peak - TONE_HALF_WIDTH && bin <= peak + TONE_HALF_WIDTH ? &near : &far) +=
            power[bin];
    return peak > TONE_HALF_WIDTH && far < 1e-3f * (near + far);
}

/* How many pile up at an extreme. A quiet, coarsely quantised signal thins out there. */
static int piled_up(const float *samples, float rail, float other_rail) {
    float inner = other_rail;
    for (int index = 0; index < COUNT; index++)
        if (samples[index] != rail &&
            (rail < other_rail ? samples[index] < inner : samples[index] > inner))
            inner = samples[index];
    const int at_rail = count_of(samples, COUNT, rail);
    return inner == other_rail || at_rail > PILE_UP * count_of(samples, COUNT, inner) ? at_rail : 0;
}

static int longest_run(const float *samples) {
    int longest = 1;
    for (int index = 1, run = 1; index < COUNT; index++) {
        run = samples[index] == samples[index - 1] ? run + 1 : 1;
        longest = larger(longest, run);
    }
    return longest;
}

/* Whether the samples stand still far more often than the converter's steps explain. A slow or
 * faint signal repeats too, but then it also moves by single counts. */
static bool is_repeated(const float *samples, float span) {
    int held = 0, smallest = 0, commonest[FLICKER_LEVELS];
    float least = span;
    for (int index = 1; index < COUNT; index++) {
        const float step = magnitude(samples[index] - samples[index - 1]);
        if (step == 0)
            edgediag_arena.floats[held++] = samples[index];
        else if (step < least)
            least = step;
    }
    for (int index = 1; index < COUNT; index++)
        smallest += magnitude(samples[index] - samples[index - 1]) < 1.5f * least;
    return 4 * (smallest - held) <= smaller(held, 2 * (COUNT - 1 - held)) &&
           count_levels(edgediag_arena.floats, held, held, commonest) >= FEWEST_HELD_VALUES &&
           2 * (commonest[0] + commonest[1]) < held;
}

int edgediag_examine(const float *samples, Statistics *statistics) {
    float low = samples[0], high = low, before = low, total = 0;
    int repeats = -1, rises = 0, at_rails = 0;
    for (int index = 0; index < COUNT; index++) {
        const float sample = samples[index];
        if (sample > before) {
            rises++;
            if (sample > high) high = sample;
        } else if (sample < before) {
            if (sample < low) low = sample;
        } else {
            if (!is_finite(sample)) return EDGEDIAG_NOT_FINITE;
            repeats++;
        }
        total += sample - samples[0];
        before = sample;
    }
    if (!is_finite(low) || !is_finite(high)) return EDGEDIAG_NOT_FINITE;
    const float span = high - low;
    if (span <= ROUNDING * magnitude(high)) return EDGEDIAG_FLAT;
    if (high > LARGEST_SAMPLE || low < -LARGEST_SAMPLE || span < 1 / LARGEST_SAMPLE)
        return EDGEDIAG_OUT_OF_RANGE;

    const float mean = samples[0] + total / COUNT, gain = 1 / span;
    float squares = 0;
    for (int index = 0; index < COUNT; index++) {
        const float sample = samples[index], centred = (sample - mean) * gain;
        squares += centred * centred;
        if (sample == low || sample == high) at_rails++;
    }
    *statistics = (Statistics){low, high, mean, span * edgediag_sqrt(squares / COUNT)};

    const bool often_repeats = 4 * repeats >= COUNT;
    /* In a very short window the two extremes alone would make up a fiftieth. */
    const int fewest = larger((COUNT + 49) / 50, 3), steps = COUNT - 1 - repeats;
    if (often_repeats && only_flickers(samples)) return EDGEDIAG_FLAT;
    if (at_rails >= fewest &&
        piled_up(samples, low, high) + piled_up(samples, high, low) >= fewest &&
        !is_tone(samples, statistics))
        return EDGEDIAG_CLIPPED;
    if (often_repeats && 4 * longest_run(samples) >= COUNT) return EDGEDIAG_FLAT;
    if (10 * repeats >= COUNT && is_repeated(samples, span)) return EDGEDIAG_REPEATED;
    return 100 * smaller(rises, steps - rises) <= steps ? EDGEDIAG_RAMP : 0;
}
