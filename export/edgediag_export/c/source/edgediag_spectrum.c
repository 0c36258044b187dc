/* A window's power spectrum, for a window of any length.
 *
 * The samples are dealt out into sequences whose length is a power of two. Two at a time go through
 * one FFT, as its real and imaginary parts, and each bin is then put together from them all.
 */
#include "edgediag_core.h"

enum { COUNT = EDGEDIAG_WINDOW, EVEN_PART = COUNT & -COUNT };
enum {
    LENGTH = EVEN_PART > 1 ? EVEN_PART / 2 : 1,
    SEQUENCES = COUNT / LENGTH,
    PAIRS = (SEQUENCES + 1) / 2
};

typedef struct {
    float real, imaginary;
} Complex;

INLINE Complex plus(Complex first, Complex second) {
    return (Complex){first.real + second.real, first.imaginary + second.imaginary};
}

INLINE Complex minus(Complex first, Complex second) {
    return (Complex){first.real - second.real, first.imaginary - second.imaginary};
}

INLINE Complex times(Complex first, Complex second) {
    return (Complex){first.real * second.real - first.imaginary * second.imaginary,
                     first.real * second.imaginary + first.imaginary * second.real};
}

static Complex clockwise(int index, int period) {
    const float turns = (float)index / (float)period;
    return (Complex){edgediag_sin(turns + 0.25f), -edgediag_sin(turns)};
}

/* The rotation after `index - 1`. Rounding errors would add up, so now and then it starts afresh.
 */
static inline Complex advanced(Complex rotation, Complex step, int index, int period) {
    return index % 64 ? times(rotation, step) : clockwise(index, period);
}

/* Two halvings at a time. It leaves the bins in the order of their reversed bits. */
static void transform(Complex *values) {
    int length = LENGTH;
    for (; length >= 4; length /= 4) {
        const int quarter = length / 4;
        const Complex step = clockwise(1, length);
        Complex once = {1, 0};
        for (int index = 0; index < quarter; once = advanced(once, step, ++index, length)) {
            const Complex twice = times(once, once), thrice = times(twice, once);
            for (int at = index; at < LENGTH; at += length) {
                Complex *first = values + at, *second = first + quarter, *third = second + quarter,
                        *fourth = third + quarter;
                const Complex even = plus(*first, *third), odd = plus(*second, *fourth);
                const Complex across = minus(*first, *third), other = minus(*second, *fourth);
                const Complex turned = {other.imaginary, -other.real};
                *first = plus(even, odd);
                *second = times(minus(even, odd), twice);
                *third = times(plus(across, turned), once);
                *fourth = times(minus(across, turned), thrice);
            }
        }
    }
    for (int at = 0; length == 2 && at < LENGTH; at += 2) {
        const Complex first = values[at], second = values[at + 1];
        values[at] = plus(first, second);
        values[at + 1] = minus(first, second);
    }
}

/* Counts up with the bits in reverse. */
static inline int next_reversed(int index) {
    int bit = LENGTH / 2;
    for (; index & bit; bit >>= 1) index ^= bit;
    return index | bit;
}

static inline float *place_of(Complex *values, int index) {
    const int sequence = index % SEQUENCES;
    return (float *)values + (SEQUENCES == 2
                                  ? index
                                  : 2 * (sequence / 2 * LENGTH + index / SEQUENCES) + sequence % 2);
}

static void deal_out(const float *samples, const Statistics *statistics, Taper taper,
                     Complex *values) {
    const float mean = statistics->mean, gain = 1 / statistics->deviation;
    values[PAIRS * LENGTH - 1].imaginary = 0;
    for (int index = 0; index < COUNT; index++)
        *place_of(values, index) = (samples[index] - mean) * gain;
    /* Tapered over an eighth at each end, an impact counts wherever it falls. */
    for (int index = 0; index < COUNT / 2; index++) {
        const float turns = taper == HANN ? (float)index * (0.5f / (COUNT - 1))
                                          : ((float)index + 0.5f) * (2.0f / COUNT);
        if (turns >= 0.25f) break;
        const float sine = edgediag_sin(turns);
        *place_of(values, index) *= sine * sine;
        *place_of(values, COUNT - 1 - index) *= sine * sine;
    }
}

const float *edgediag_power(const float *samples, const Statistics *statistics, Taper taper) {
    float *power = edgediag_arena.floats;
    Complex *values = (Complex *)(power + BINS);
    deal_out(samples, statistics, taper, values);
    for (int pair = 0; pair < PAIRS; pair++) transform(values + pair * LENGTH);
    const Complex step = clockwise(1, COUNT);
    Complex rotation = {1, 0};
    for (int bin = 0, at = 0, opposite = 0; bin < BINS;
         rotation = advanced(rotation, step, ++bin, COUNT)) {
        Complex sum = {0, 0};
        for (int pair = PAIRS - 1; pair >= 0; pair--) {
            const Complex own = values[pair * LENGTH + at],
                          mirror = values[pair * LENGTH + opposite];
            Complex odd = {own.imaginary + mirror.imaginary, mirror.real - own.real};
            if (pair < PAIRS - 1) odd = plus(odd, times(sum, rotation));
            sum = plus(times(odd, rotation),
                       (Complex){own.real + mirror.real, own.imaginary - mirror.imaginary});
        }
        power[bin] = sum.real * sum.real + sum.imaginary * sum.imaginary;
        opposite = at ^ (LENGTH - 1);
        at = next_reversed(at);
    }
    return power;
}
