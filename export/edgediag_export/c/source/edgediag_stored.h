/* The self-test's synthetic windows, and what `export` got for them. */
#ifndef EDGEDIAG_STORED_H
#define EDGEDIAG_STORED_H

#include "edgediag_core.h"

enum { STORED_WINDOWS = 2, STORED_SAMPLES = 61 };

/* Each pass through the samples takes a longer stride, so the window does not repeat. */
typedef struct {
    int8_t samples[STORED_SAMPLES];
    float step;
    int answer;
    uint32_t fingerprint;
    float probabilities[EDGEDIAG_CLASSES];
} Stored;

extern const Stored edgediag_stored[STORED_WINDOWS];

#endif
