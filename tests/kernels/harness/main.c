/* Usage: harness compare|damage FIRST_SEED CASES
 *
 * `compare` holds every vector path that this processor has against the reference. `damage` gives
 * every path broken blocks, to refuse or to run cleanly. Both print the paths that they ran.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

/* Convolutions round alike on every path. Sigmoids, and sums over steps, only nearly do. */
static const float OUTPUT_TOLERANCE = 1e-5f, MEAN_TOLERANCE = 1e-4f;

typedef struct {
    const char *refusal;
    const float *output, *mean;
    ptrdiff_t steps, channels;
} Result;

static long seed;

static Result run_on(const Path *path, const Case *drawn) {
    Block *block = NULL;
    Call call;
    Result result = {.refusal = block_create(&drawn->spec, path, &block)};
    if (!result.refusal)
        result.refusal = block_begin(block, &drawn->input, &drawn->residual, &drawn->gate, &call);
    if (!result.refusal) {
        result.steps = call.output_steps;
        result.channels = block->outputs;
        const ptrdiff_t count = result.steps * result.channels;
        const size_t bytes = count * (block->gives_codes ? 1 : sizeof(float));
        if (!drawn->wants_only_mean) result.output = call.output = buffer(bytes);
        /* onnxruntime may put an output over an input of the same shape and type. */
        if (seed % 2 && call.output && call.takes_codes == block->gives_codes &&
            call.output_steps == call.input_steps && block->outputs == block->inputs)
            call.input = memcpy(call.output, call.input, bytes);
        if (drawn->wants_mean) result.mean = call.mean = buffer(result.channels * sizeof(float));
        path->run(block, &call, buffer(path->scratch_words(block, &call) * sizeof(Word)));
        if (block->gives_codes) {
            float *values = buffer(count * sizeof(float));
            for (ptrdiff_t index = 0; index < count; index++)
                values[index] = ((uint8_t *)call.output)[index];
            result.output = values;
        }
    }
    block_destroy(block);
    return result;
}

static Result must_run_on(const Path *path, const Case *drawn) {
    const Result result = run_on(path, drawn);
    if (!result.refusal) return result;
    fprintf(stderr, "seed %ld: %s refused a valid block: %s\n", seed, path->name, result.refusal);
    exit(1);
}

/* The largest value that went into each channel, which its rounding error is in proportion to. */
static const float *sizes_of(const Path *reference, Case drawn) {
    if (!drawn.spec.pools_maximum) drawn.spec.pool = 1;
    drawn.spec.gives_codes = drawn.wants_only_mean = false;
    const Result result = must_run_on(reference, &drawn);
    float *sizes = buffer(result.channels * sizeof(float));
    for (ptrdiff_t channel = 0; channel < result.channels; channel++) {
        sizes[channel] = fmaxf(1, 256 * drawn.spec.output_step);
        for (ptrdiff_t step = 0; step < result.steps; step++)
            sizes[channel] =
                fmaxf(sizes[channel], fabsf(result.output[step * result.channels + channel]));
    }
    return sizes;
}

static void expect_close(const Path *path, const char *what, ptrdiff_t index, const float *actual,
                         const float *expected, float tolerance) {
    if (isfinite(tolerance) && fabsf(actual[index] - expected[index]) <= tolerance) return;
    fprintf(stderr, "seed %ld: %s gives %.9g for %s[%td], and the reference %.9g\n", seed,
            path->name, actual[index], what, index, expected[index]);
    exit(1);
}

static void compare(const Path **paths, size_t count) {
    const Case drawn = between(0, 3) ? random_case(70, 200) : network_case(70, 200);
    const Result expected = must_run_on(paths[count - 1], &drawn);
    const float *sizes = sizes_of(paths[count - 1], drawn);
    for (const Path **path = paths; path < paths + count - 1; path++) {
        const Result actual = must_run_on(*path, &drawn);
        /* So a code may fall to the other side of an edge. */
        const bool may_differ =
            drawn.gate.data || (drawn.spec.pool > 1 && !drawn.spec.pools_maximum);
        for (ptrdiff_t index = 0; expected.output && index < expected.steps * expected.channels;
             index++) {
            const float tolerance = OUTPUT_TOLERANCE * sizes[index % expected.channels];
            expect_close(*path, "output", index, actual.output, expected.output,
                         drawn.spec.gives_codes
                             ? may_differ * ceilf(tolerance / drawn.spec.output_step)
                             : tolerance);
        }
        for (ptrdiff_t index = 0; expected.mean && index < expected.channels; index++)
            expect_close(*path, "mean", index, actual.mean, expected.mean,
                         MEAN_TOLERANCE * sizes[index]);
    }
}

static bool is_damage_refused(const Path **paths, size_t count) {
    Case drawn = random_case(20, 24);
    for (int64_t times = between(1, 3); times; times--) damage(&drawn);
    bool is_refused = true;
    for (size_t index = 0; index < count; index++)
        if (!run_on(paths[index], &drawn).refusal) is_refused = false;
    return is_refused;
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    const Path *paths[MOST_PATHS];
    const size_t usable = usable_paths(paths);
    const long first = atol(arguments[2]), cases = atol(arguments[3]);
    long refused = 0;
    for (seed = first; seed < first + cases; seed++) {
        seed_with((uint64_t)seed);
        const bool damages = !strcmp(arguments[1], "damage");
        if (damages)
            refused += is_damage_refused(paths, usable);
        else
            compare(paths, usable);
        if (!try_head(paths, usable, damages)) {
            fprintf(stderr, "seed %ld: a valid head was refused, or its paths disagree\n", seed);
            return 1;
        }
        release_buffers();
    }
    printf("{\"ran\": %ld, \"refused\": %ld, \"paths\": [", seed - first - refused, refused);
    for (size_t index = 0; index < usable; index++)
        printf("%s\"%s\"", index ? ", " : "", paths[index]->name);
    puts("]}");
}
