/* Noticing a window that is unlike the model's training data, by the shape of its spectrum. */
#include "edgediag_familiar.h"

enum { CHANNELS = EDGEDIAG_CHANNELS, BANDS = EDGEDIAG_BANDS, FINE_BANDS = EDGEDIAG_FINE_BANDS };
enum { WIDTH = EDGEDIAG_USED_BINS / BANDS, FINE_WIDTH = EDGEDIAG_USED_BINS / FINE_BANDS };
enum { BELOW_ROLL_OFF_PERCENT = 88, LEVELS = 256, FAR = 2000000000 };
/* Of the noises, as stored levels. The first is too faint to count, and the last is 10 dB. */
enum { NO_NOISE = -RISES, FAINTEST_NOISE = 25, NOISE_STEP = 25, LOUDEST_NOISE = 200 };

#define DB 4.34294482f
/* Bands 30 dB under the mean show the sensor and the converter rather than the machine. */
#define QUIETEST_SHARE 1e-3f
/* How much the taper widens the spread of a band of white noise. */
#define BIN_VARIANCE 1.14952f
#define LEANING_DEVIATIONS 3.3f
/* Further out, the faults of a familiar machine would pass for its healthy class. */
#define NEW_SPEED_RADII 1.7f
#define LEVEL_MARGIN 1.4f
#define TINY 1e-30f
#define PEAK_SCALE 2048
#define AS_NEAR 1.2f

/* Used once the spectra have been measured, and in their place. */
typedef struct {
    /* The sum of a stored level and noise, over the noise, by how far the level lies above it. */
    int16_t sums[LOUDEST_NOISE + LEVELS - NO_NOISE];
    int16_t levels[CHANNELS * BANDS]; /* The window's, in the same terms for the chosen noise. */
    const int16_t *under_noise;       /* `sums`, by the stored level. */
    union {
        struct {
            int32_t kernel[FINE_BANDS / 2 + 1], mirrored[3 * FINE_BANDS + 4];
        } peaks;
        struct {
            float seen[FINE_BANDS], sought[FINE_BANDS];
        } roots;
    } for_now;
} Tables;

typedef struct {
    union {
        float spectrum[SPECTRUM_FLOATS];
        Tables tables;
    } room;
    float shares[BANDS], fine[CHANNELS][FINE_BANDS]; /* Of the mean power. */
    int16_t levels[CHANNELS * BANDS], peaks[CHANNELS][FINE_BANDS];
    float peak_units[CHANNELS];
    bool is_white[CHANNELS];
} Shape;

typedef char the_arena_holds_a_shape[sizeof(Shape) <= sizeof(Arena) ? 1 : -1];

static int32_t in_ticks(float power) { return nearest(TICKS_A_DB * DB * edgediag_log(power)); }
static float power_of(int ticks) { return edgediag_exp((float)ticks * (1 / (TICKS_A_DB * DB))); }
static float cube_root(float value) {
    return edgediag_exp(edgediag_log(value + TINY) * (1.0f / 3));
}
static int noise_level(int snr) { return snr ? FAINTEST_NOISE + (snr - 1) * NOISE_STEP : NO_NOISE; }
/* As a share of the signal's power. */
static float noise_power(int snr) {
    return QUIETEST_SHARE * power_of(noise_level(snr) * TICKS_A_LEVEL);
}

static void find_shares(const float *power, int bands, int width, float *shares) {
    float total = TINY;
    for (int band = 0; band < bands; band++) {
        float sum = 0;
        for (int bin = 0; bin < width; bin++) sum += *++power;
        total += shares[band] = sum;
    }
    const float gain = (float)bands / total;
    for (int band = 0; band < bands; band++) shares[band] *= gain;
}

/* Whether the median bin is too far under the mean, as between the lines of a hum. */
static bool lacks_floor(const float *power) {
    float total = 0;
    int below = 0;
    for (int bin = 0; bin < BINS; bin++) total += power[bin];
    const float least = total * (EDGEDIAG_LEAST_FLOOR / BINS);
    for (int bin = 1; bin <= EDGEDIAG_FILLED_BINS; bin++) below += power[bin] < least;
    return below > EDGEDIAG_FILLED_BINS / 2;
}

/* Whether bands differ from those of white noise by no more than so many deviations. */
static bool is_flat(const float *shares, float deviations) {
    float highest = 0, mean = 0, unevenness = 0;
    int edge = BANDS;
    for (int band = 0; band < BANDS; band++)
        if (shares[band] > highest) highest = shares[band];
    /* A slower source leaves the top bands empty, and a resampler dims those just below. */
    while (edge > 1 && shares[edge - 1] < 0.01f * highest) edge--;
    const int count = BELOW_ROLL_OFF_PERCENT * edge / 100;
    if (edge < EDGEDIAG_FILLED_BANDS || count < 2) return false;
    for (int band = 0; band < count; band++) mean += shares[band] / (float)count;
    for (int band = 0; band < edge; band++)
        if (band < count || shares[band] > mean)
            unevenness += (shares[band] - mean) * (shares[band] - mean);
    const float chi_squared = (float)count + deviations * edgediag_sqrt(2 * (float)count);
    return unevenness < chi_squared * (BIN_VARIANCE / WIDTH) * mean * mean;
}

static void start_tables(Tables *tables) {
    for (int above = -LOUDEST_NOISE; above < LEVELS - NO_NOISE; above++) {
        const int apart = larger(above, -above);
        tables->sums[LOUDEST_NOISE + above] =
            (int16_t)(larger(above, 0) * TICKS_A_LEVEL +
                      (apart < RISES ? edgediag_rises[apart] : 0));
    }
}

/* With noise added, the shares are scaled back to a mean of 1. The window is scaled up instead. */
static void choose_snr(Shape *shape, int snr) {
    Tables *tables = &shape->room.tables;
    const int shift =
        in_ticks((1 + noise_power(snr)) / QUIETEST_SHARE) - noise_level(snr) * TICKS_A_LEVEL;
    tables->under_noise = tables->sums + LOUDEST_NOISE - noise_level(snr);
    for (int band = 0; band < CHANNELS * BANDS; band++)
        tables->levels[band] = (int16_t)(shape->levels[band] + shift);
}

/* Whether the channels that pass for white noise hold a trace of one of the patterns. It is a
 * matched filter, on cube roots because those of noise are close to normal. */
static bool shows_through(Shape *shape, const Region *region) {
    enum { COUNT = BELOW_ROLL_OFF_PERCENT * FINE_BANDS / 100 };
    Tables *tables = &shape->room.tables;
    choose_snr(shape, SNRS - 1);
    for (int pattern = 0; COUNT >= 2 && pattern < region->pattern_count; pattern++) {
        float match = 0, squares = TINY, *sought = tables->for_now.roots.sought,
              *seen = tables->for_now.roots.seen;
        for (int channel = 0; channel < CHANNELS; channel++) {
            if (!shape->is_white[channel]) continue;
            const uint8_t *levels = region->patterns + (pattern * CHANNELS + channel) * FINE_BANDS;
            float seen_total = TINY, sought_total = 0;
            for (int band = 0; band < COUNT; band++) {
                if (CHANNELS > 1 || !pattern) seen[band] = cube_root(shape->fine[channel][band]);
                sought[band] =
                    edgediag_exp(tables->under_noise[levels[band]] * (1 / (3 * TICKS_A_DB * DB)));
                seen_total += seen[band];
                sought_total += sought[band];
            }
            for (int band = 0; band < COUNT; band++) {
                const float centred = sought[band] - sought_total / COUNT;
                match += centred * seen[band] * (COUNT / seen_total);
                squares += centred * centred;
            }
        }
        if (3 * match >= LEANING_DEVIATIONS * edgediag_sqrt(squares * (BIN_VARIANCE / FINE_WIDTH)))
            return true;
    }
    return false;
}

static inline int32_t square(int32_t value) { return value * value; }

/* The square of the distance to the nearest spectrum, or more than `bound` if that is. With
 * `any_will_do`, the first within the bound is taken. */
static int32_t distance_to(const Tables *tables, const Region *region, int32_t bound,
                           bool any_will_do) {
    enum { COUNT = CHANNELS * BANDS, AT_ONCE = COUNT % 4 ? 1 : 4 };
    const int16_t *under_noise = tables->under_noise;
    int32_t least = FAR + 1;
    for (int spectrum = 0; spectrum < region->spectrum_count; spectrum++) {
        const uint8_t *stored = region->spectra + spectrum * COUNT;
        const int16_t *own = tables->levels;
        int32_t room = bound;
        for (; own < tables->levels + COUNT && room >= 0; own += AT_ONCE, stored += AT_ONCE) {
            room -= square(under_noise[stored[0]] - own[0]);
            if (AT_ONCE == 4)
                room -= square(under_noise[stored[1]] - own[1]) +
                        square(under_noise[stored[2]] - own[2]) +
                        square(under_noise[stored[3]] - own[3]);
        }
        if (room < 0) continue;
        least = bound -= room;
        if (any_will_do) break;
    }
    return least;
}

/* A distance, which is a square, times a factor. */
static int32_t widened(int32_t distance, float factor) {
    return (float)distance * factor < FAR ? (int32_t)((float)distance * factor) : FAR;
}

#if EDGEDIAG_SEES_LEVEL
/* How much of the window's RMS may be owed to added noise, by its spectrum. */
static float noise_gain(Shape *shape, const Region *region) {
    int32_t distances[SNRS], least = FAR;
    int noisiest = 0;
    for (int snr = 0; snr < SNRS; snr++) {
        choose_snr(shape, snr);
        distances[snr] = distance_to(&shape->room.tables, region, widened(least, AS_NEAR), false);
        if (distances[snr] < least) least = distances[snr];
    }
    for (int snr = 0; snr < SNRS; snr++)
        if (distances[snr] <= widened(least, AS_NEAR)) noisiest = snr;
    /* Half a step of 5 dB more. */
    return edgediag_sqrt(1 + 1.77827941f * noise_power(noisiest));
}

static bool level_fits(Shape *shape, const Statistics *statistics, int given) {
    float excess = 0;
    for (int channel = 0; channel < CHANNELS; channel++) {
        const float rms = statistics[channel].deviation;
        const float ratio = rms / edgediag_highest_rms[given * CHANNELS + channel] / LEVEL_MARGIN;
        if (rms * LEVEL_MARGIN < edgediag_lowest_rms[given * CHANNELS + channel]) return false;
        if (ratio > excess) excess = ratio;
    }
    for (int index = 0; excess > 1 && index < EDGEDIAG_REGIONS; index++)
        if (edgediag_regions[index].classes[given] &&
            excess <= noise_gain(shape, edgediag_regions + index))
            return true;
    return excess <= 1;
}
#endif

/* For four bands on end, those 1, 3, 5 and so on to either side, each times its weight. */
static inline void weigh_neighbours(const int32_t *levels, const int32_t *kernel, int count,
                                    int32_t sums[4]) {
    const int32_t *above = levels - 1, *below = levels + 1, *const end = kernel + count;
#ifdef EDGEDIAG_HELIUM
    typedef int32_t Four __attribute__((vector_size(16), aligned(4)));
    Four all = {0};
    while (kernel != end)
        all += *kernel++ * (*(const Four *)(above += 2) + *(const Four *)(below -= 2));
    *(Four *)sums = all;
#else
    int32_t first = 0, second = 0, third = 0, fourth = 0;
    for (; kernel != end; kernel++) {
        above += 2, below -= 2;
        first += *kernel * (above[0] + below[0]);
        second += *kernel * (above[1] + below[1]);
        third += *kernel * (above[2] + below[2]);
        fourth += *kernel * (above[3] + below[3]);
    }
    sums[0] = first, sums[1] = second, sums[2] = third, sums[3] = fourth;
#endif
}

/* A spectrum's peaks are its cosine transform, weighted by the root of each order: resonances stay
 * where they are at any speed, while the broad slope does not. This transforms a channel's levels
 * there and back, so that their product with another's levels is that of their peaks. There and
 * back is one kernel, which joins each band to those an odd distance from it or its mirror image.
 */
static void find_peaks(Shape *shape, int channel) {
    enum { COUNT = FINE_BANDS, HALF = (COUNT + 1) / 2, ONE = 1 << 16 };
    int32_t *kernel = shape->room.tables.for_now.peaks.kernel,
            *levels = shape->room.tables.for_now.peaks.mirrored + COUNT;
    const float nearest_sine = edgediag_sin(0.25f / COUNT),
                unit = 0.25f / (nearest_sine * nearest_sine) / ONE;
    float *peaks = shape->fine[channel], size = 0, largest = 1;
    int32_t own_weight = 0;
    for (int index = 0; index < HALF; index++) {
        const float ratio = nearest_sine / edgediag_sin((float)(2 * index + 1) * (0.25f / COUNT));
        /* A band exactly opposite is met from both sides. */
        kernel[index] = nearest(ratio * ratio * (float)(2 * index + 1 == COUNT ? ONE / 2 : ONE));
        own_weight += 2 * kernel[index];
    }
    for (int band = 0; band < COUNT; band++)
        levels[band] = levels[-1 - band] = levels[2 * COUNT - 1 - band] =
            in_ticks(peaks[band] + QUIETEST_SHARE);
    for (int band = 0; band < 4; band++) levels[2 * COUNT + band] = 0;
    for (int band = 0; band < COUNT; band += 4) {
        int32_t sums[4];
        weigh_neighbours(levels + band, kernel, HALF, sums);
        for (int at = band; at < smaller(band + 4, COUNT); at++) {
            peaks[at] = (float)(own_weight * levels[at] - sums[at - band]);
            size += peaks[at] * (float)(levels[at] - levels[0]);
            if (magnitude(peaks[at]) > largest) largest = magnitude(peaks[at]);
        }
    }
    /* Each takes up the rounding of the one before, so that they still add up to nothing. */
    float owed = 0;
    for (int band = 0; band < COUNT; band++) {
        owed += peaks[band] * (PEAK_SCALE / largest);
        owed -= shape->peaks[channel][band] = (int16_t)nearest(owed);
    }
    shape->peak_units[channel] =
        largest * unit / (PEAK_SCALE * TICKS_A_DB) / edgediag_sqrt(size > 1 ? size * unit : unit);
}

/* The correlation of the window's peaks with the best pattern's, on the worst channel. */
static float likeness_to(const Shape *shape, const Region *region) {
    static const int8_t snrs[PATTERN_SNRS] = {0, 5, 7};
    float worst = 1;
    for (int channel = 0; channel < CHANNELS; channel++) {
        const int16_t *peaks = shape->peaks[channel];
        float best = -1;
        for (int index = 0; index < PATTERN_SNRS * region->pattern_count; index++) {
            const int16_t *under_noise = shape->room.tables.sums + LOUDEST_NOISE -
                                         noise_level(snrs[index / region->pattern_count]);
            const uint8_t *stored =
                region->patterns +
                (index % region->pattern_count * CHANNELS + channel) * FINE_BANDS;
            int32_t sum = 0;
            for (int band = 0; band < FINE_BANDS; band++)
                sum += peaks[band] * under_noise[stored[band]];
            const float likeness = (float)sum * shape->peak_units[channel] *
                                   value_of(region->weights, index * CHANNELS + channel);
            if (likeness > best) best = likeness;
        }
        if (best < worst) worst = best;
    }
    return worst;
}

/* Whether the window lies in one of the given class's regions or, if not `own`, in another. */
static bool is_held(Shape *shape, int given, bool own) {
    const Tables *tables = &shape->room.tables;
    /* Noise fills the quietest band, which so tells which to try first. */
    int quietest = 0;
    for (int band = 0; band < CHANNELS * BANDS; band++)
        quietest = smaller(quietest, shape->levels[band]);
    const int likeliest =
        smaller((quietest + 35 * TICKS_A_DB) / (NOISE_STEP * TICKS_A_LEVEL), SNRS - 1);
    for (int index = 0; index < EDGEDIAG_REGIONS; index++) {
        const Region *region = edgediag_regions + index;
        if (region->classes[given] != own) continue;
        const float likeness = region->pattern_count ? likeness_to(shape, region) : 0;
        const bool is_same_machine = likeness >= EDGEDIAG_SAME_MACHINE;
        for (int turn = 0; turn < SNRS; turn++) {
            const int snr = (likeliest + SNRS - turn) % SNRS;
            const int32_t bound = widened(region->limits[snr],
                                          is_same_machine ? NEW_SPEED_RADII * NEW_SPEED_RADII : 1);
            if (!is_same_machine && 100 * likeness < region->least_likeness[snr]) continue;
            choose_snr(shape, snr);
            if (distance_to(tables, region, bound, true) <= bound) return true;
        }
    }
    return false;
}

int edgediag_find_novelty(const float *window, const Statistics *statistics, int given) {
    Shape *shape = arena_at(0);
    bool has_patterns = false, is_noise = false;
    for (int index = 0; index < EDGEDIAG_REGIONS; index++)
        if (edgediag_regions[index].classes[given] && edgediag_regions[index].pattern_count)
            has_patterns = true;
    for (int channel = 0; channel < CHANNELS; channel++) {
        const float *power =
            edgediag_power(window + channel * EDGEDIAG_WINDOW, statistics + channel, TAPERED_ENDS);
        float *shares = shape->shares;
        if (lacks_floor(power)) return EDGEDIAG_TONE;
        find_shares(power, BANDS, WIDTH, shares);
        find_shares(power, FINE_BANDS, FINE_WIDTH, shape->fine[channel]);
        /* Without patterns to look for, what passes for white is refused, so less may. */
        shape->is_white[channel] =
            EDGEDIAG_REFUSES_NOISE && is_flat(shares, has_patterns ? 5 : 3.5f);
        if (shape->is_white[channel]) is_noise = true;
        for (int band = 0; band < BANDS; band++)
            shape->levels[channel * BANDS + band] =
                (int16_t)in_ticks(shares[band] + QUIETEST_SHARE);
    }
    start_tables(&shape->room.tables);
    for (int index = 0; is_noise && index < EDGEDIAG_REGIONS; index++)
        is_noise = !edgediag_regions[index].classes[given] ||
                   !shows_through(shape, edgediag_regions + index);
    if (is_noise) return EDGEDIAG_NOISE;
#if EDGEDIAG_SEES_LEVEL
    if (!level_fits(shape, statistics, given)) return EDGEDIAG_LEVEL;
#endif
    for (int channel = 0; channel < CHANNELS; channel++) find_peaks(shape, channel);
    if (is_held(shape, given, true)) return 0;
    return is_held(shape, given, false) ? EDGEDIAG_UNLIKE_CLASS : EDGEDIAG_UNFAMILIAR;
}
