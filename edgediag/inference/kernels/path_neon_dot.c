/* The vector layer for NEON with dot products: Cortex-A76 and later. */
#include "neon.h"

enum { ALIGNMENTS = 4 };

INLINE uint8x16_t low_bytes(int16x8_t first, int16x8_t second) {
    return vuzp1q_u8((uint8x16_t)first, (uint8x16_t)second);
}

INLINE Ints codes_by_lane(const Floats values[CODES_A_WORD]) {
    const uint8x16_t order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    return (Ints)vqtbl1q_u8((uint8x16_t)codes_in_order(values), order);
}

INLINE Ints codes_two_on(Ints codes, Ints next) { return codes; }

INLINE void add_dots(Ints *sums, const Ints *codes, const Ints *weights, int count) {
    EACH(index, count)
        sums[index] = vdotq_s32(sums[index], (int8x16_t)codes[index], (int8x16_t)weights[index]);
}

INLINE void add_dense_codes(Ints sums[TILE_ROWS], const Word *input, Term term) {
    int8x16_t factors[WORDS_A_TERM], rows[ROWS_AT_ONCE];
    EACH(word, WORDS_A_TERM) factors[word] = (int8x16_t)ints_load(term.words + word * LANES);
    EACH(half, TILE_ROWS / ROWS_AT_ONCE) {
        Ints *some = sums + half * ROWS_AT_ONCE;
        EACH(row, ROWS_AT_ONCE)
            rows[row] = (int8x16_t)ints_load(input + (half * ROWS_AT_ONCE + row) * WORDS_A_TERM);
        EACH(row, ROWS_AT_ONCE) some[row] = vdotq_laneq_s32(some[row], factors[0], rows[row], 0);
        EACH(row, ROWS_AT_ONCE) some[row] = vdotq_laneq_s32(some[row], factors[1], rows[row], 1);
        EACH(row, ROWS_AT_ONCE) some[row] = vdotq_laneq_s32(some[row], factors[2], rows[row], 2);
        EACH(row, ROWS_AT_ONCE) some[row] = vdotq_laneq_s32(some[row], factors[3], rows[row], 3);
    }
}

#include "run.h"

const Path NEON_DOT_PATH = {.name = "neon-dot", VECTOR_PATH};
