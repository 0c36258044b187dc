/* Proving a board's build: its compiler, its kernels and its copy of the weights. */
#include "edgediag_stored.h"

static bool reproduces(const Stored *stored, float *window) {
    Statistics statistics[EDGEDIAG_CHANNELS];
    float probabilities[EDGEDIAG_CLASSES];
    uint32_t fingerprint;
    for (int index = 0; index < EDGEDIAG_CHANNELS * EDGEDIAG_WINDOW; index++) {
        const int stride = index / STORED_SAMPLES % (STORED_SAMPLES - 1) + 1;
        window[index] =
            (float)stored->samples[index % STORED_SAMPLES * stride % STORED_SAMPLES] * stored->step;
    }
    if (edgediag_predict(window, probabilities) != stored->answer) return false;
    for (int index = 0; index < EDGEDIAG_CLASSES; index++)
        if (!(magnitude(probabilities[index] - stored->probabilities[index]) <=
              1e-4f * magnitude(stored->probabilities[index]) + 1e-12f))
            return false;
    for (int channel = 0; channel < EDGEDIAG_CHANNELS; channel++)
        if (edgediag_examine(window + channel * EDGEDIAG_WINDOW, statistics + channel))
            return false;
    edgediag_run_network(window, statistics, &fingerprint);
    return fingerprint == stored->fingerprint;
}

bool edgediag_self_test(float *window) {
    for (int index = 0; index < STORED_WINDOWS; index++)
        if (!reproduces(edgediag_stored + index, window)) return false;
    return true;
}
