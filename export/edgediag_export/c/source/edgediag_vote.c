/* From the answers of the last second to a verdict. */
#include "edgediag_core.h"

enum { FEWEST_VOTES = 5, SETTLING_VOTES = 3 };
/* In fifths of the usable answers. A missed fault costs more than a second look. */
enum { MAJORITY = 3, HEALTHY_MAJORITY = 4 };

void edgediag_vote_begin(edgediag_vote *vote, float hop_s) {
    vote->count = vote->next = 0;
    vote->horizon = FEWEST_VOTES;
    while (vote->horizon < EDGEDIAG_MOST_VOTES && (float)vote->horizon * hop_s < 0.999999f)
        vote->horizon++;
    for (int index = 0; index < EDGEDIAG_REASONS; index++) vote->reasons_seen[index] = 0;
}

static int votes_for(const edgediag_vote *vote, int answer) {
    int found = 0;
    for (int index = 0; index < vote->count; index++) found += vote->recent[index] == answer;
    return found;
}

/* Of those that tie, the one that was seen first. */
static int commonest_reason(const edgediag_vote *vote) {
    int leader = vote->reasons_seen[0];
    for (int index = 1; index < EDGEDIAG_REASONS && vote->reasons_seen[index]; index++)
        if (votes_for(vote, vote->reasons_seen[index]) > votes_for(vote, leader))
            leader = vote->reasons_seen[index];
    return leader;
}

int edgediag_vote_add(edgediag_vote *vote, int answer) {
    if (answer < -EDGEDIAG_REASONS || answer >= EDGEDIAG_CLASSES) answer = EDGEDIAG_OUT_OF_RANGE;
    if (answer < 0) {
        int8_t *seen = vote->reasons_seen;
        while (*seen && *seen != answer) seen++;
        *seen = (int8_t)answer;
    }
    vote->recent[vote->next] = (int16_t)answer;
    vote->next = (vote->next + 1) % vote->horizon;
    vote->count = smaller(vote->count + 1, vote->horizon);

    int usable = 0, leader = 0, most = 0;
    for (int index = 0; index < EDGEDIAG_CLASSES; index++) {
        const int votes = votes_for(vote, index);
        usable += votes;
        if (votes > most) leader = index;
        most = larger(most, votes);
    }
    if (2 * usable <= vote->count) return commonest_reason(vote);
    if (5 * most <
        (edgediag_classes[leader].meaning == HEALTHY ? HEALTHY_MAJORITY : MAJORITY) * usable)
        return EDGEDIAG_NO_MAJORITY;
    return vote->count < SETTLING_VOTES ? EDGEDIAG_SETTLING : leader;
}
