/* One core's multiply-accumulate peak, through a vector layer. Prints FP32, then INT8, in GMAC/s.
 */
#include <stdio.h>
#include <time.h>

#include PATH_SOURCE

enum { SUMS = 12, ITERATIONS = 20000, TRIES = 300 };

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

INLINE double best_gmacs(bool is_int8) {
    double best_ns = INFINITY;
    for (int attempt = 0; attempt < TRIES; attempt++) {
        Ints ints[SUMS] = {0}, words[4] = {0};
        Floats floats[SUMS] = {0}, value = {1};
        const double start_ns = now_ns();
        /* Operands are pinned, so that no product can be reused or left out. */
        for (int iteration = 0; iteration < ITERATIONS; iteration++)
            if (is_int8)
                EACH(group, SUMS / 4) {
                    EACH(index, 4) PIN(words[index]);
                    add_dots(ints + 4 * group, words, words, 4);
                    EACH(index, 4) PIN(ints[4 * group + index]);
                }
            else
                EACH(index, SUMS) {
                    PIN(value);
                    floats[index] = floats_fma(value, value, floats[index]);
                    PIN(floats[index]);
                }
        best_ns = fmin(best_ns, now_ns() - start_ns);
    }
    return (double)SUMS * ITERATIONS * LANES * (is_int8 ? CODES_A_WORD : 1) / best_ns;
}

int main(void) { printf("%.1f %.1f\n", best_gmacs(false), best_gmacs(true)); }
