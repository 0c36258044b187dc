/* The vector layer for NEON without dot products: Cortex-A53, A57 and A72.
 *
 * Widening multiplies make eight 16-bit products, and a pairwise add gathers those into four sums.
 * So each half of an operand holds a pair of bytes for each of four channels. Four products fit
 * 16 bits: 4 * 128 * WEIGHT_LIMIT is below 32768.
 */
#include "neon.h"

enum { ALIGNMENTS = 2, PAIRS = 8, ROWS_MULTIPLIED = 6 };

INLINE uint8x16_t low_bytes(int16x8_t first, int16x8_t second) {
    /* GCC would make an unzip of the intrinsics. */
    uint8x16_t bytes;
    __asm__("xtn %0.8b, %1.8h; xtn2 %0.16b, %2.8h" : "=&w"(bytes) : "w"(first), "w"(second));
    return bytes;
}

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
INLINE void add_turns(Ints sums[TILE_ROWS], const Word *input, Term term, int turns) {
    Ints factors[WORDS_A_TERM], rows[ROWS_MULTIPLIED];
    int16x8_t products[ROWS_MULTIPLIED];
    EACH(turn, turns) factors[turn] = ints_load(term.words + turn * LANES);
    EACH(group, 3) {
        const int first = group * TILE_ROWS / 3, count = (group + 1) * TILE_ROWS / 3 - first;
        EACH(row, count) rows[row] = ints_load(input + (first + row) * WORDS_A_TERM);
        EACH(turn, turns) {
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

INLINE void add_dense_codes(Ints sums[TILE_ROWS], const Word *input, Term term) {
    add_turns(sums, input, term, WORDS_A_TERM);
}

/* In a register's outer terms only its first two channels may have weights. All four lanes then
 * work for those, in half the turns, and are added up before the inner terms begin. */
#define HAS_HALVES
INLINE void add_narrow_terms(const Convolution *layer, ptrdiff_t channel, const Word *input,
                             const int32_t *offsets, Floats rows[TILE_ROWS]) {
    const Span *halves = layer->spans + (size_t)channel / (LANES / 2), inner = halves[1];
    const Word *weights = layer->packed + channel * layer->terms * WORDS_A_TERM;
    const int32_t *initial = layer->initial + channel;
    Ints sums[TILE_ROWS];
    if (halves[0].first < inner.first || halves[0].end > inner.end) {
        EACH(row, TILE_ROWS) sums[row] = vdupq_n_s32(0);
        for (ptrdiff_t index = smaller(halves[0].first, inner.first);; index++) {
            if (index == inner.first) index = inner.end;
            if (index >= halves[0].end) break;
            EACH(row, TILE_ROWS) PIN(sums[row]);
            add_turns(sums, input + offsets[index],
                      (Term){.words = weights + index * WORDS_A_TERM * LANES}, 2);
        }
        EACH(row, TILE_ROWS) {
            const int32x2_t both = vadd_s32(vget_low_s32(sums[row]), vget_high_s32(sums[row]));
            sums[row] =
                (Ints)((Unsigned)vcombine_s32(both, vdup_n_s32(0)) + (Unsigned)ints_load(initial));
        }
    } else {
        EACH(row, TILE_ROWS) sums[row] = (Ints)floats_load_addend((const float *)initial);
    }
    ptrdiff_t index = inner.first;
    do {
        const Word *words = input + offsets[index];
        HIDE(words);
        EACH(row, TILE_ROWS) PIN(sums[row]);
        add_dense_codes(sums, words, (Term){.words = weights + index * WORDS_A_TERM * LANES});
    } while (++index < inner.end);
    EACH(row, TILE_ROWS) {
        PIN(sums[row]);
        rows[row] = (Floats)sums[row];
    }
}

/* Puts each pair of weights where its codes will be. */
static void arrange(Convolution *layer, ptrdiff_t count) {
    const int registers = is_dense(layer->loop) ? WORDS_A_TERM : 1;
    for (ptrdiff_t index = 0; index < count / (registers * LANES); index++) {
        Word *term = layer->packed + index * registers * LANES;
        int channels = LANES;
        if (layer->loop == NARROW_CODES) {
            const Span inner = layer->spans[index / layer->terms * 2 + 1];
            if (!within(index % layer->terms, inner.first, inner.end - 1)) channels = LANES / 2;
        }
        uint16_t given[WORDS_A_TERM][LANES][2], wanted[WORDS_A_TERM][PAIRS];
        memcpy(given, term, registers * sizeof(Ints));
        for (int turn = 0; turn < registers; turn++)
            for (int place = 0; place < PAIRS; place++) {
                const int pair = is_dense(layer->loop) ? (place + turn) % PAIRS : place / LANES;
                wanted[turn][place] = given[pair / 2][place % channels][pair % 2];
            }
        memcpy(term, wanted, registers * sizeof(Ints));
    }
}

#include "run.h"

const Path NEON_PATH = {.name = "neon", .arrange = arrange, VECTOR_PATH};
