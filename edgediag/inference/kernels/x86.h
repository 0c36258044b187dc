/* What the two x86 vector layers share.
 *
 * A load broadcasts a word to all lanes for nothing, but one load for each product is all that the
 * processor can do. A pair of registers halves that.
 */

#define HAS_HALVES

/* Adds to each lane the four products of its word of codes and its word of weights. */
INLINE Ints ints_dot(Ints sums, Ints codes, Ints weights);
/* Two of those at once, which is quicker where the weights are light. */
INLINE Ints ints_dot_twice(Ints sums, const Ints codes[2], const Ints weights[2]);
INLINE Ints ints_splat(Word word);
INLINE Ints ints_splat_two(const Word *words);
/* Each half of the result is from one operand: the sums of its neighbouring lanes, or a half. */
INLINE Ints add_neighbours(Ints low, Ints high);
INLINE Ints lower_halves(Ints low, Ints high);
INLINE Ints upper_halves(Ints low, Ints high);
/* Saturates to bytes. Each 128 bits have those of four lanes, from one register after another. */
INLINE Ints pack_bytes(const Ints words[CODES_A_WORD]);
/* Gathers what that took from each register. */
INLINE Ints by_register(Ints packed);
/* Within each 128 bits. */
INLINE Ints shuffle_bytes(Ints bytes, __m128i order);

INLINE Floats floats_fma_by(Floats a, float b, Floats c) {
    return floats_fma(a, floats_splat(b), c);
}
INLINE Floats floats_load_addend(const float *from) { return floats_load(from); }
INLINE Floats floats_at_least(Floats values, Floats limit) { return floats_max(limit, values); }
INLINE Floats floats_at_most(Floats values, Floats limit) { return floats_min(values, limit); }

INLINE Ints packed_codes(const Floats values[CODES_A_WORD]) {
    Ints words[CODES_A_WORD];
    EACH(index, CODES_A_WORD)
        words[index] = (Ints)(((Signed)values[index] >> CODE_SHIFT) - LOWEST_CODE_BITS);
    return pack_bytes(words);
}

INLINE Ints codes_in_order(const Floats values[CODES_A_WORD]) {
    return by_register(packed_codes(values));
}

INLINE Ints codes_by_lane(const Floats values[CODES_A_WORD]) {
    const __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return shuffle_bytes(packed_codes(values), order);
}

INLINE Ints codes_two_on(Ints codes, Ints next) { return codes; }

INLINE void add_dots(Ints *sums, const Ints *codes, const Ints *weights, int count) {
    EACH(index, count) sums[index] = ints_dot(sums[index], codes[index], weights[index]);
}

INLINE void add_light_codes(Ints sums[TILE_ROWS], const Word *input, Term term) {
    const int registers = 1 + term.is_pair, rows = TILE_ROWS / registers;
    EACH(word, 2) {
        Ints factors[2][2];
        EACH(side, registers)
            EACH(index, 2)
                factors[side][index] =
                    ints_load(term.words + side * term.apart + (word + 2 * index) * LANES);
        EACH(row, rows) {
            const Word *words = input + row * WORDS_A_TERM + word;
            const Ints codes[] = {ints_splat(words[0]), ints_splat(words[2])};
            EACH(side, registers)
                sums[side * rows + row] =
                    ints_dot_twice(sums[side * rows + row], codes, factors[side]);
        }
    }
}

INLINE void add_dense_codes(Ints sums[TILE_ROWS], const Word *input, Term term) {
    if (LIKES_LIGHT && term.is_light) return add_light_codes(sums, input, term);
    const int registers = 1 + term.is_pair, rows = TILE_ROWS / registers;
    EACH(word, WORDS_A_TERM) {
        Ints factors[2];
        EACH(side, registers)
            factors[side] = ints_load(term.words + side * term.apart + word * LANES);
        EACH(row, rows) {
            const Ints codes = ints_splat(input[row * WORDS_A_TERM + word]);
            EACH(side, registers)
                sums[side * rows + row] = ints_dot(sums[side * rows + row], codes, factors[side]);
        }
    }
}

INLINE void add_two_sliding_terms(Ints sums[TILE_ROWS], const Word *input, const Word *weights) {
    Ints words[TILE_ROWS / CODES_A_WORD + 1];
    EACH(word, TILE_ROWS / CODES_A_WORD + 1) words[word] = ints_load(input + word * COLUMN);
    EACH(alignment, CODES_A_WORD) {
        const Ints taps[] = {ints_load(weights + alignment * LANES),
                             ints_load(weights + (WORDS_A_TERM + alignment) * LANES)};
        EACH(word, TILE_ROWS / CODES_A_WORD) {
            Ints *sum = sums + word * CODES_A_WORD + alignment;
            *sum = ints_dot_twice(*sum, words + word, taps);
        }
    }
}

INLINE void add_narrow_codes(Ints sums[TILE_ROWS], const Word *input, Term term) {
    const Ints factors[] = {ints_load(term.words), ints_load(term.words + LANES)};
    if (LIKES_LIGHT && term.is_light)
        EACH(row, TILE_ROWS) {
            const Word *words = input + row * WORDS_A_TERM;
            sums[row] = ints_dot_twice(
                sums[row], (Ints[]){ints_splat_two(words), ints_splat_two(words + 2)}, factors);
        }
    else
        EACH(two, 2)
            EACH(row, TILE_ROWS)
                sums[row] = ints_dot(
                    sums[row], ints_splat_two(input + row * WORDS_A_TERM + 2 * two), factors[two]);
}

/* Each half of the register goes through its own terms, so a short branch pads less beside a long.
 */
INLINE void add_narrow_terms(const Convolution *layer, ptrdiff_t channel, const Word *input,
                             const int32_t *offsets, Floats rows[TILE_ROWS]) {
    Ints halves[2][HALF_TILE] = {0};
    EACH(side, 2) {
        const ptrdiff_t first = channel + side * LANES / 2;
        if (side && first >= layer->outputs) break;
        const Span terms = layer->spans[(size_t)first / (LANES / 2)];
        ptrdiff_t index = terms.first;
        Term term = {.words = layer->packed +
                              (channel * layer->terms + index * LANES) * WORDS_A_TERM +
                              side * 2 * LANES,
                     .is_light = layer->is_light};
        Ints sums[TILE_ROWS] = {0};
        do {
            const Word *words = input + offsets[index];
            HIDE(words);
            add_narrow_codes(sums, words, term);
            term.words += WORDS_A_TERM * LANES;
        } while (++index < terms.end);
        EACH(two, HALF_TILE) halves[side][two] = add_neighbours(sums[2 * two], sums[2 * two + 1]);
    }
    const Unsigned initial = (Unsigned)ints_load(layer->initial + channel);
    EACH(two, HALF_TILE) {
        rows[2 * two] = (Floats)((Unsigned)lower_halves(halves[0][two], halves[1][two]) + initial);
        rows[2 * two + 1] =
            (Floats)((Unsigned)upper_halves(halves[0][two], halves[1][two]) + initial);
    }
}

/* Gives each half of a narrow term two registers, in which two neighbouring lanes share a channel.
 */
static void arrange(Convolution *layer, ptrdiff_t count) {
    for (Word *term = layer->packed; layer->loop == NARROW_CODES && term < layer->packed + count;
         term += WORDS_A_TERM * LANES) {
        Word given[WORDS_A_TERM][LANES];
        memcpy(given, term, sizeof given);
        for (int word = 0; word < WORDS_A_TERM; word++)
            for (int lane = 0; lane < LANES; lane++)
                term[(lane / (LANES / 2) * 2 + word / 2) * LANES + lane % (LANES / 2) * 2 +
                     word % 2] = given[word][lane];
    }
}

INLINE void add_input(Floats sums[TILE_ROWS], const float *input, int row_words, Term term) {
    const int registers = 1 + term.is_pair, rows = TILE_ROWS / registers;
    Floats factors[2];
    EACH(side, registers) factors[side] = floats_load(term.words + side * term.apart);
    EACH(row, rows) {
        const Floats value = floats_splat(input[row * row_words]);
        EACH(side, registers)
            sums[side * rows + row] = floats_fma(value, factors[side], sums[side * rows + row]);
    }
}

INLINE void add_dense_floats(Floats sums[TILE_ROWS], const float *input, Term term) {
    EACH(word, WORDS_A_TERM) {
        add_input(sums, input + word, COLUMN, term);
        term.words += LANES;
    }
}

INLINE void add_dense_input(Floats sums[TILE_ROWS], const float *input, Term term) {
    add_input(sums, input, 1, term);
}
