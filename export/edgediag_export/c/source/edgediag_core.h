/* What all the C files share. Each includes this first. */
#ifndef EDGEDIAG_CORE_H
#define EDGEDIAG_CORE_H

#include "edgediag_path.h"

/* A fused multiply-add rounds differently, and only some cores have one. Without them every core
 * computes the same bits, whatever the flags. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off", "no-fast-math", "no-strict-aliasing", \
                     "no-tree-loop-distribute-patterns")
/* Where the inner loops are in assembly, the rest is no slower for being small. */
#if defined(EDGEDIAG_TUNED) && defined(__OPTIMIZE__) && !defined(EDGEDIAG_FOR_SPEED)
#pragma GCC optimize("Os", "no-schedule-insns", "no-schedule-insns2")
#endif
#endif

#include <stddef.h>

#include "edgediag_model.h"

#if defined(__SIZEOF_INT__) && __SIZEOF_INT__ < 4
#error "This model needs a 32-bit core."
#endif

#ifdef __GNUC__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

/* All the working memory. The network and the checks take turns in it. */
typedef union {
    int8_t bytes[EDGEDIAG_ARENA_BYTES];
    int32_t words[EDGEDIAG_ARENA_BYTES / 4];
    float floats[EDGEDIAG_ARENA_BYTES / 4];
} Arena;
extern Arena edgediag_arena;

static inline void *arena_at(int32_t offset) { return edgediag_arena.bytes + offset; }

/* One channel of a window that can be used. */
typedef struct {
    float low, high, mean, deviation;
} Statistics;

/* 0, or the reason why one channel's samples cannot be used. */
int edgediag_examine(const float *samples, Statistics *statistics);
/* Leaves the probabilities in the arena. `fingerprint`, or NULL, gets a hash of the blocks'
 * results. */
const float *edgediag_run_network(const float *window, const Statistics *statistics,
                                  uint32_t *fingerprint);
/* 0, or how the window is unlike the training data of the `given` class. */
int edgediag_find_novelty(const float *window, const Statistics *statistics, int given);

typedef enum { TAPERED_ENDS, HANN } Taper;
enum { BINS = EDGEDIAG_WINDOW / 2 + 1, SPECTRUM_FLOATS = BINS + EDGEDIAG_WINDOW + 1 };
/* The power in each bin, in proportion. It lies at the start of SPECTRUM_FLOATS of the arena. */
const float *edgediag_power(const float *samples, const Statistics *statistics, Taper taper);

/* The C library's would differ from one toolchain to the next. */
float edgediag_exp(float value);
float edgediag_log(float value);
float edgediag_sqrt(float value);
/* The angle is in turns. */
float edgediag_sin(float turns);

typedef union {
    float value;
    uint32_t bits;
} FloatBits;

static inline bool is_finite(float value) {
    const FloatBits number = {value};
    return (number.bits & 0x7f800000u) != 0x7f800000u;
}

INLINE float magnitude(float value) {
    FloatBits number = {value};
    number.bits &= 0x7fffffffu;
    return number.value;
}

/* Of a value within 2^22 of zero, near which floats are 1 apart once this is added. */
INLINE int32_t nearest(float value) {
    const FloatBits number = {value + 12582912.0f};
    return (int32_t)(number.bits - 0x4b400000u);
}

static inline float sigmoid(float value) { return 1 / (1 + edgediag_exp(-value)); }
static inline int smaller(int first, int second) { return first < second ? first : second; }
static inline int larger(int first, int second) { return first > second ? first : second; }

/* Values in half the room of floats. */
typedef struct {
    const int16_t *counts;
    float unit;
} Values;

INLINE float value_of(Values values, int index) { return values.counts[index] * values.unit; }

enum { NEUTRAL, HEALTHY, FAULT };

typedef struct {
    const char *label;
    int meaning;
} Class;
extern const Class edgediag_classes[EDGEDIAG_CLASSES];

#endif
