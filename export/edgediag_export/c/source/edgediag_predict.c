/* One window's answer: the checks on its samples, the network, and whether to believe it. */
#include "edgediag_core.h"

Arena edgediag_arena;

int edgediag_predict(const float *window, float *probabilities) {
    Statistics statistics[EDGEDIAG_CHANNELS];
    for (int index = 0; probabilities && index < EDGEDIAG_CLASSES; index++)
        probabilities[index] = 0;
    for (int channel = 0; channel < EDGEDIAG_CHANNELS; channel++) {
        const int fault =
            edgediag_examine(window + channel * EDGEDIAG_WINDOW, statistics + channel);
        if (fault) return fault;
    }
    const float *found = edgediag_run_network(window, statistics, NULL);
    int best = 0;
    for (int index = 0; index < EDGEDIAG_CLASSES; index++) {
        if (!is_finite(found[index])) return EDGEDIAG_OUT_OF_RANGE;
        if (found[index] > found[best]) best = index;
    }
    for (int index = 0; probabilities && index < EDGEDIAG_CLASSES; index++)
        probabilities[index] = found[index];
    const bool is_sure = found[best] >= EDGEDIAG_LEAST_CONFIDENCE;
    const int novelty = edgediag_find_novelty(window, statistics, best);
    return novelty ? novelty : is_sure ? best : EDGEDIAG_UNCERTAIN;
}

static bool is_class(int answer) { return answer >= 0 && answer < EDGEDIAG_CLASSES; }

const char *edgediag_label(int answer) {
    return is_class(answer) ? edgediag_classes[answer].label : "unknown";
}

bool edgediag_is_fault(int answer) {
    return is_class(answer) && edgediag_classes[answer].meaning == FAULT;
}

const char *edgediag_reason(int answer) {
    const char *reason =
        "not_finite\0flat\0clipped\0repeated\0ramp\0out_of_range\0tone\0noise\0level\0"
        "unfamiliar\0unlike_class\0uncertain\0settling\0no_majority";
    if (answer >= 0 || answer < -EDGEDIAG_REASONS) return "";
    while (answer < -1) answer += !*reason++;
    return reason;
}
