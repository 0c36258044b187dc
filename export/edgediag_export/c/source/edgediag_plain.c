/* The kernels in plain C, for any core. They define what the tuned ones must give. */
#define EDGEDIAG_FOR_SPEED
#include "edgediag_kernels.h"

#ifndef EDGEDIAG_HELIUM
/* Cores that can copy one as a word do so, whatever its alignment. */
typedef struct {
    int8_t bytes[4];
} Four;

void edgediag_fill_rows(int8_t *to, int value, int count, int rows, int spacing) {
    const Four four = {{(int8_t)value, (int8_t)value, (int8_t)value, (int8_t)value}};
    for (int row = 0; row < rows; row++) {
        int8_t *at = to + row * spacing, *const end = at + count;
        for (int8_t *const last = at + (count & ~3); at != last; at += 4) *(Four *)at = four;
        if (count > 4)
            *(Four *)(end - 4) = four;
        else
            while (at < end) *at++ = (int8_t)value;
    }
}

#if EDGEDIAG_MOVES
void edgediag_move_rows(int8_t *to, const int8_t *from, int count, int rows, int spacing) {
    for (int row = 0; row < rows; row++) {
        const Four *source = (const Four *)(from + row * spacing);
        for (Four *at = (Four *)(to + row * spacing), *end = at + (count + 3) / 4; at != end;) {
            const Four four = *source++;
            *at++ = four;
        }
    }
}
#endif
#endif

#ifndef EDGEDIAG_TUNED
/* A tile's weights are [terms][TILE_OUTPUTS][TERM]. */
void edgediag_multiply(const Dense *layer, const int8_t *const rows[TILE_ROWS], int32_t *sums,
                       int32_t *staging) {
    const int8_t *weights = layer->weights;
    (void)staging;
    for (int tile = 0; tile < layer->tiles; tile++) {
        const Span span = layer->spans[layer->span_spacing ? tile : 0];
        for (int output = 0; output < TILE_OUTPUTS; output++, sums += SUM_ROWS) {
            const int8_t *own = weights + output * TERM;
            int32_t first = 0, second = 0;
            for (int run = 0; run < span.count; run++) {
                const int start = span.offset + run * layer->run_spacing;
                for (int at = start; at < start + layer->terms * TERM; at += TERM) {
                    const int8_t *upper = rows[0] + at, *lower = rows[1] + at;
                    for (int index = 0; index < TERM; index++) {
                        first += own[index] * upper[index];
                        second += own[index] * lower[index];
                    }
                    own += TILE_OUTPUTS * TERM;
                }
            }
            sums[0] = first;
            sums[1] = second;
        }
        weights += span.count * layer->terms * TILE_OUTPUTS * TERM;
    }
}
#endif

#if !defined(EDGEDIAG_TUNED) || EDGEDIAG_FILTERS_PLAINLY
void edgediag_filter_plainly(const Filtering *job) {
    for (int channel = 0; channel < job->channels; channel++) {
        const int8_t *taps = job->taps + channel * job->tap_spacing;
        for (int row = 0; row < job->rows; row++) {
            const int8_t *samples = job->samples + channel * job->spacing + row * job->stride;
            int32_t sum = 0;
            for (int tap = 0; tap < job->tap_count; tap++) sum += taps[tap] * samples[tap];
            job->sums[channel * FILTER_ROWS + row] = sum;
        }
    }
}
#endif

#if !defined(EDGEDIAG_TUNED) || EDGEDIAG_FINISHES_PLAINLY
/* Unsigned, since only those may wrap around. */
static inline int32_t value_at(const Finishing *job, int index, int row) {
    const int32_t *end = job->channels + (index + 1) * job->channel_words;
    uint32_t value = (uint32_t)end[-1];
    if (job->channel_words > 1) {
        const int32_t sum = job->sums[index * (job->sum_channel_spacing / 4) + row];
        value += (uint32_t)sum * (uint32_t)(job->channel_words > 2 ? (int16_t)end[-2] : end[-2]);
        if (job->channel_words > 2)
            value += (uint32_t)smaller(sum, end[-3]) * (uint32_t)(end[-2] >> 16);
    }
    if (job->residual) {
        const int8_t code =
            job->residual[row * job->residual_spacing + index * job->residual_channel_spacing];
        value += (uint32_t)(code - job->residual_zero) * (uint32_t)job->weights[index];
    }
    const int32_t below = (int32_t)(8 * value - (uint32_t)job->last_knee);
    /* In two halves, which spares a small core a 64-bit product. */
    if (below < 0)
        value += (uint32_t)((below >> 16) * job->last_bend +
                            (((below & 0xffff) * job->last_bend) >> 16));
    return (int32_t)value;
}

void edgediag_finish_plainly(Finishing *given) {
    const Finishing job = *given;
    for (int index = 0; index < job.channel_count; index++) {
        int32_t total = 0;
        for (int row = 0; row < job.rows; row++) {
            int32_t pooled = job.pools_maximum ? INT32_MIN : 0;
            for (int at = row * job.pool; at < (row + 1) * job.pool; at++) {
                const int32_t value = value_at(&job, index, at);
                pooled = !job.pools_maximum ? (int32_t)((uint32_t)pooled + (uint32_t)value)
                         : value > pooled   ? value
                                            : pooled;
            }
            const int code = job.output ? larger(smaller(pooled >> 16, 127), -128) : pooled >> 16;
            if (job.output)
                job.output[row * job.spacing + index * job.output_channel_spacing] = (int8_t)code;
            total += code;
        }
        if (job.totals) job.totals[index] += total;
    }
}
#endif
