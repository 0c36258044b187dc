/* What the model's training windows had in common. Levels are bytes, of 0.2 dB from -30 dB. */
#ifndef EDGEDIAG_FAMILIAR_H
#define EDGEDIAG_FAMILIAR_H

#include "edgediag_core.h"

/* A familiar spectrum is also accepted under white noise: of none, and from 25 dB down to -10. */
enum { SNRS = 9, PATTERN_SNRS = 3 };

/* Levels are compared in ticks, of which a stored level has 16. */
enum { TICKS_A_LEVEL = 16, TICKS_A_DB = 80, RISES = 140 };
/* By how many ticks the sum of two powers exceeds the greater, for each level between them. */
extern const uint8_t edgediag_rises[RISES];

/* Where the training windows of a class lay, or those of several that had too few. */
typedef struct {
    const bool *classes;
    int spectrum_count, pattern_count;
    const uint8_t *spectra;  /* [spectra][channels][bands] */
    const uint8_t *patterns; /* [patterns][channels][fine bands] */
    Values weights;          /* [PATTERN_SNRS][patterns][channels]: 1 over the size of its peaks. */
    int32_t limits[SNRS];    /* On the square of the distance to the nearest spectrum, in ticks. */
    int8_t least_likeness[SNRS]; /* In hundredths. */
} Region;

extern const Region edgediag_regions[EDGEDIAG_REGIONS];

#if EDGEDIAG_SEES_LEVEL
/* The range of the training windows. */
extern const float edgediag_lowest_rms[EDGEDIAG_CLASSES * EDGEDIAG_CHANNELS];
extern const float edgediag_highest_rms[EDGEDIAG_CLASSES * EDGEDIAG_CHANNELS];
#endif

#endif
