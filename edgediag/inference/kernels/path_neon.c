/* The vector layer for NEON without dot products: Cortex-A53, A57 and A72.
 *
 * Widening multiplies make eight 16-bit products, and a pairwise add gathers those into four sums.
 * So each half of an operand holds a pair of bytes for each of four channels. Four products fit
 * 16 bits: 4 * 128 * WEIGHT_LIMIT is below 32768.
 */
#include "neon.h"

enum { ALIGNMENTS = 2, PAIRS = 8, ROWS_MULTIPLIED = 6 };

INLINE Ints codes_by_lane(const Floats values[CODES_A_WORD]) {
    const uint8x16_t order = {0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15};
    return (Ints)vqtbl1q_u8((uint8x16_t)codes_in_order(values), order);
}

INLINE Ints codes_two_on(Ints codes, Ints next) { return vextq_s32(codes, next, LANES / 2); }

INLINE int8x8_t low_half(Ints bytes) { return vget_low_s8((int8x16_t)bytes); }

INLINE int16x8_t add_high_products(int16x8_t products, Ints codes, Ints weights) {
    return vmlal_high_s8(products, (int8x16_t)codes, (int8x16_t)weights);
}

INLINE void add_dots(Ints *sums, const Ints *codes, const Ints *weights, int count) {
    int16x8_t products[HALF_TILE];
    EACH(index, count) products[index] = vmull_s8(low_half(codes[index]), low_half(weights[index]));
    EACH(index, count)
        products[index] = add_high_products(products[index], codes[index], weights[index]);
    EACH(index, count) sums[index] = vpadalq_s16(sums[index], products[index]);
}

/* No multiply takes one lane of bytes. Instead a row's codes are rotated by a pair three times,
 * which takes each pair past each channel. */
INLINE void add_dense_codes(Ints sums[TILE_ROWS], const Word *input, Term term) {
    Ints factors[WORDS_A_TERM], rows[ROWS_MULTIPLIED];
    int16x8_t products[ROWS_MULTIPLIED];
    EACH(turn, WORDS_A_TERM) factors[turn] = ints_load(term.words + turn * LANES);
    EACH(group, 3) {
        const int first = group * TILE_ROWS / 3, count = (group + 1) * TILE_ROWS / 3 - first;
        EACH(row, count) rows[row] = ints_load(input + (first + row) * WORDS_A_TERM);
        EACH(turn, WORDS_A_TERM) {
            EACH(row, count) {
                const int8x8_t codes = low_half(rows[row]), by = low_half(factors[turn]);
                products[row] = turn % 2 ? vmlal_s8(products[row], codes, by) : vmull_s8(codes, by);
            }
            EACH(row, count)
                products[row] = add_high_products(products[row], rows[row], factors[turn]);
            EACH(row, count)
                rows[row] = (Ints)vextq_s16((int16x8_t)rows[row], (int16x8_t)rows[row], 1);
            if (turn % 2)
                EACH(row, count) sums[first + row] = vpadalq_s16(sums[first + row], products[row]);
        }
    }
}

/* Puts each pair of weights where its codes will be. */
static void arrange(Loop loop, Word *words, ptrdiff_t count) {
    const int registers = loop == DENSE_CODES ? WORDS_A_TERM : 1;
    for (Word *term = words; term < words + count; term += registers * LANES) {
        uint16_t given[WORDS_A_TERM][LANES][2], wanted[WORDS_A_TERM][PAIRS];
        memcpy(given, term, registers * sizeof(Ints));
        for (int turn = 0; turn < registers; turn++)
            for (int place = 0; place < PAIRS; place++) {
                const int pair = loop == DENSE_CODES ? (place + turn) % PAIRS : place / LANES;
                wanted[turn][place] = given[pair / 2][place % LANES][pair % 2];
            }
        memcpy(term, wanted, registers * sizeof(Ints));
    }
}

#include "run.h"

const Path NEON_PATH = {.name = "neon", .arrange = arrange, VECTOR_PATH};
