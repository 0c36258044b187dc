/* Classifies the windows on standard input, and writes a record of each to standard output: its
 * answer, the hash of the blocks' integers, and the network's probabilities even where the samples
 * are spoiled. With an argument it runs the self-test instead. */
#include "edgediag_core.h"

#include <stdio.h>

static float window[EDGEDIAG_CHANNELS * EDGEDIAG_WINDOW];

int main(int count, char **arguments) {
    if (count > 1 && arguments[1][0] == 's') return !edgediag_self_test(window);
    while (fread(window, sizeof window, 1, stdin)) {
        /* Without the answer, which is most of the work again. */
        const int32_t answer = count > 1 ? 0 : edgediag_predict(window, NULL);
        Statistics statistics[EDGEDIAG_CHANNELS];
        uint32_t fingerprint;
        for (int channel = 0; channel < EDGEDIAG_CHANNELS; channel++) {
            const float *samples = window + channel * EDGEDIAG_WINDOW;
            statistics[channel] = (Statistics){samples[0], samples[0] + 1, samples[0], 1};
            edgediag_examine(samples, statistics + channel);
        }
        const float *probabilities = edgediag_run_network(window, statistics, &fingerprint);
        fwrite(&answer, sizeof answer, 1, stdout);
        fwrite(&fingerprint, sizeof fingerprint, 1, stdout);
        fwrite(probabilities, sizeof(float), EDGEDIAG_CLASSES, stdout);
    }
    return 0;
}
