/* Which paths this processor can run. Only their own files are built with their instructions. */
#include "block.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

extern const Path REFERENCE_PATH, AVX2_PATH, AVX512_PATH, NEON_PATH, NEON_DOT_PATH;

size_t usable_paths(const Path *paths[MOST_PATHS]) {
    size_t count = 0;
#if defined(__x86_64__)
    /* These also check that the operating system saves the wide registers. */
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512vnni"))
        paths[count++] = &AVX512_PATH;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        paths[count++] = &AVX2_PATH;
#elif defined(__aarch64__)
#if defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) paths[count++] = &NEON_DOT_PATH;
#endif
    paths[count++] = &NEON_PATH;
#endif
    paths[count++] = &REFERENCE_PATH;
    return count;
}
