/* What the two NEON vector layers share. lanes.h says what each operation must do.
 *
 * A load cannot broadcast for nothing, but a multiply can take any one lane of a register. Each
 * step is done for several registers before the next, as an in-order core needs.
 */
#include <arm_neon.h>

#include "block.h"

enum { LANES = 4, TILE_ROWS = 16, CODE_OFFSET = 128, HAS_MASKS = false, HAS_PAIRS = false };
typedef float32x4_t Floats;
typedef int32x4_t Ints;
#include "lanes.h"

/* Half of a tile's inputs fit beside its sums and a term's weights. */
enum { ROWS_AT_ONCE = 8 };
typedef uint32_t Unaligned __attribute__((aligned(1), may_alias));

INLINE Floats floats_load_some(const float *from, ptrdiff_t count) {
    return (Floats){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
INLINE void floats_store_some(float *to, Floats values, ptrdiff_t count) {
    to[0] = values[0];
    if (count > 1) to[1] = values[1];
    if (count > 2) to[2] = values[2];
}
INLINE Floats floats_splat(float value) { return vdupq_n_f32(value); }
INLINE Floats floats_fma(Floats a, Floats b, Floats c) {
    /* With the intrinsic, GCC 12 often copies `c` first. */
    __asm__("fmla %0.4s, %1.4s, %2.4s" : "+w"(c) : "w"(a), "w"(b));
    return c;
}
INLINE Floats floats_fma_by(Floats a, float b, Floats c) { return vfmaq_n_f32(c, a, b); }
/* A sum overwrites it. A new load each time, unlike a copy, leaves the vector units free. */
INLINE Floats floats_load_addend(const float *from) {
    HIDE(from); /* So that the address is added up once, and not by every load. */
    return *(const volatile InMemory *)from;
}
INLINE Floats floats_max(Floats a, Floats b) { return vmaxnmq_f32(a, b); }
INLINE Floats floats_min(Floats a, Floats b) { return vminnmq_f32(a, b); }
/* The bits compare as the floats do, and on the older cores twice as fast. */
INLINE Floats floats_at_least(Floats values, Floats limit) {
    return (Floats)vmaxq_s32((Ints)values, (Ints)limit);
}
INLINE Floats floats_at_most(Floats values, Floats limit) {
    return (Floats)vminq_s32((Ints)values, (Ints)limit);
}
INLINE Ints ints_round(Floats values) { return vcvtnq_s32_f32(values); }

/* Each path has the way that is quicker on its cores. */
INLINE uint8x16_t low_bytes(int16x8_t first, int16x8_t second);

/* The bits of the highest code are the most that a half-word holds, so narrowing holds them to it.
 */
INLINE uint8x16_t unsigned_codes(const Floats values[CODES_A_WORD]) {
    int16x4_t firsts[2];
    int16x8_t pairs[2];
    EACH(pair, 2) firsts[pair] = vqshrn_n_s32((Ints)values[2 * pair], CODE_SHIFT);
    EACH(pair, 2)
        pairs[pair] = vqshrn_high_n_s32(firsts[pair], (Ints)values[2 * pair + 1], CODE_SHIFT);
    EACH(pair, 2) pairs[pair] = vmaxq_s16(pairs[pair], vdupq_n_s16(LOWEST_CODE_BITS));
    return low_bytes(pairs[0], pairs[1]);
}

INLINE Ints codes_in_order(const Floats values[CODES_A_WORD]) {
    return (Ints)(unsigned_codes(values) ^ CODE_OFFSET);
}

INLINE void store_codes(uint8_t *to, ptrdiff_t spacing, const Floats values[CODES_A_WORD],
                        int count, ptrdiff_t width) {
    const uint32x4_t words = (uint32x4_t)unsigned_codes(values);
    EACH(row, count) {
        HIDE(to);
        *(Unaligned *)to = words[row];
        to += spacing;
    }
}

INLINE void add_dense_floats(Floats sums[TILE_ROWS], const float *input, Term term) {
    Floats factors[WORDS_A_TERM], rows[ROWS_AT_ONCE];
    EACH(word, WORDS_A_TERM) factors[word] = floats_load(term.words + word * LANES);
    EACH(half, TILE_ROWS / ROWS_AT_ONCE) {
        Floats *some = sums + half * ROWS_AT_ONCE;
        EACH(row, ROWS_AT_ONCE)
            rows[row] = floats_load(input + (half * ROWS_AT_ONCE + row) * COLUMN);
        EACH(row, ROWS_AT_ONCE) some[row] = vfmaq_laneq_f32(some[row], factors[0], rows[row], 0);
        EACH(row, ROWS_AT_ONCE) some[row] = vfmaq_laneq_f32(some[row], factors[1], rows[row], 1);
        EACH(row, ROWS_AT_ONCE) some[row] = vfmaq_laneq_f32(some[row], factors[2], rows[row], 2);
        EACH(row, ROWS_AT_ONCE) some[row] = vfmaq_laneq_f32(some[row], factors[3], rows[row], 3);
    }
}

INLINE void add_dense_input(Floats sums[TILE_ROWS], const float *input, Term term) {
    const Floats factors = floats_load(term.words);
    Floats steps[TILE_ROWS / LANES];
    EACH(index, TILE_ROWS / LANES) steps[index] = floats_load(input + index * LANES);
    EACH(index, TILE_ROWS / LANES) {
        Floats *some = sums + index * LANES;
        some[0] = vfmaq_laneq_f32(some[0], factors, steps[index], 0);
        some[1] = vfmaq_laneq_f32(some[1], factors, steps[index], 1);
        some[2] = vfmaq_laneq_f32(some[2], factors, steps[index], 2);
        some[3] = vfmaq_laneq_f32(some[3], factors, steps[index], 3);
    }
}
