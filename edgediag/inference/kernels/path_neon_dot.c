/* The vector layer for NEON with dot products: Cortex-A76 and later. */
#define PATH NEON_DOT_PATH
#define PATH_NAME "neon-dot"
#include "neon.h"

INLINE Ints operand_of(Ints words) { return words; }
INLINE Ints operand_splat(const Word *word) { return vdupq_n_s32((int32_t)*word); }
INLINE Ints ints_dot(Ints sums, Ints codes, Ints weights) {
    return vdotq_s32(sums, (int8x16_t)codes, (int8x16_t)weights);
}

#include "run.h"
