/* The inner loop of every convolution. A tile is one register of channels at TILE_ROWS steps, or a
 * pair of them at half as many. It stays in registers from its first product until it is finished.
 */

/* Callers pass this as a constant, so that each shape gets a loop of its own. */
typedef struct {
    Loop loop;
    bool is_pair;
    bool is_stub; /* At the end of the signal: no more than STUB_ROWS are wanted. */
} Shape;

enum { STUB_ROWS = CODES_A_WORD };

/* Only one of the two is used. A single array with casts would be copied about in the loop. */
typedef struct {
    Ints ints[TILE_ROWS];
    Floats floats[TILE_ROWS];
} Sums;

/* Where a tile's input lies. */
typedef struct {
    const Word *words;
    const int32_t *offsets; /* Dense: from `words` to each term's. */
    ptrdiff_t term_words;   /* Depthwise: from one term's to the next's. */
    ptrdiff_t row_words;    /* From one row's to the next's. */
    Span terms;             /* SLIDING_CODES: those that reach the signal. */
} TileInput;

INLINE void add_depthwise_codes(Ints *sums, const void *input, ptrdiff_t row_words,
                                const Word *weights) {
    const Ints taps = ints_load(weights);
    EACH(group, TILE_ROWS / 4) {
        Ints codes[4];
        EACH(row, 4) codes[row] = ints_load(next_row(&input, row_words, 4 * group + row));
        add_dots(sums + 4 * group, codes, (Ints[]){taps, taps, taps, taps}, 4);
    }
}

INLINE void add_depthwise_floats(Floats *sums, const void *input, ptrdiff_t row_words,
                                 const Word *weights) {
    const Floats tap = floats_load(weights);
    EACH(half, 2) {
        Floats rows[HALF_TILE], *some = sums + half * HALF_TILE;
        EACH(row, HALF_TILE)
            rows[row] = floats_load(next_row(&input, row_words, half * HALF_TILE + row));
        EACH(row, HALF_TILE) some[row] = floats_fma(rows[row], tap, some[row]);
    }
}

/* A word of codes serves the four rows that begin in it, each with its own alignment of the taps.
 */
INLINE void add_sliding_codes(Ints *sums, bool is_stub, const Word *input, const Word *weights) {
    const int rows = is_stub ? STUB_ROWS : HALF_TILE, count = rows / CODES_A_WORD,
              halves = 2 - is_stub;
    Ints alignments[ALIGNMENTS], words[TILE_ROWS / CODES_A_WORD + 1];
    EACH(index, ALIGNMENTS) alignments[index] = ints_load(weights + index * LANES);
    words[0] = ints_load(input);
    EACH(half, halves) {
        Ints *own = words + half * count, codes[HALF_TILE], taps[HALF_TILE];
        EACH(word, count) own[word + 1] = ints_load(input + (half * count + word + 1) * COLUMN);
        EACH(row, rows) {
            const Ints *word = own + row / CODES_A_WORD;
            codes[row] = row % CODES_A_WORD < 2 ? word[0] : codes_two_on(word[0], word[1]);
            taps[row] = alignments[row % ALIGNMENTS];
        }
        add_dots(sums + half * HALF_TILE, codes, taps, rows);
    }
}

/* Each input is loaded once, and serves a different row for each tap. */
INLINE void add_sliding_floats(Floats *sums, const void *input, ptrdiff_t row_words,
                               const Word *weights, int count) {
    Floats taps[WORDS_A_TERM], values[TILE_ROWS + WORDS_A_TERM];
    EACH(tap, count) taps[tap] = floats_load(weights + tap * LANES);
    EACH(half, 2) {
        const int first = half * HALF_TILE, loaded = half * (HALF_TILE + count - 1);
        EACH(index, first + HALF_TILE + count - 1 - loaded) {
            values[loaded + index] = floats_load(next_row(&input, row_words, loaded + index));
            PIN(values[loaded + index]);
        }
        EACH(tap, count)
            EACH(row, HALF_TILE)
                sums[first + row] =
                    floats_fma(values[first + row + tap], taps[tap], sums[first + row]);
    }
}

INLINE void add_term(Shape shape, Sums *sums, const Word *input, ptrdiff_t row_words, Term term) {
    switch (shape.loop) {
        case DENSE_CODES:
            return add_dense_codes(sums->ints, input, term);
        case DENSE_FLOATS:
            return add_dense_floats(sums->floats, (const float *)input, term);
        case DENSE_FEW_INPUTS:
            return add_dense_input(sums->floats, (const float *)input, term);
        case DEPTHWISE_CODES:
            return add_depthwise_codes(sums->ints, input, row_words, term.words);
        case DEPTHWISE_FLOATS:
            return add_depthwise_floats(sums->floats, input, row_words, term.words);
        case SLIDING_CODES:
            return add_sliding_codes(sums->ints, shape.is_stub, input, term.words);
        case SLIDING_FLOATS:
            return add_sliding_floats(sums->floats, input, row_words, term.words, WORDS_A_TERM);
        default:
            return add_sliding_floats(sums->floats, input, COLUMN, term.words, 3);
    }
}

/* It cancels the zero point in only these terms, for the rows of one alignment. */
INLINE Ints sliding_start(const Convolution *layer, ptrdiff_t channel, Span terms, int alignment) {
    const int32_t *before =
        layer->cancelled + channel * (layer->terms + 1) * WORDS_A_TERM + alignment * LANES;
    return (Ints)((Unsigned)ints_load(layer->initial + channel) +
                  (Unsigned)ints_load(before + terms.end * WORDS_A_TERM * LANES) -
                  (Unsigned)ints_load(before + terms.first * WORDS_A_TERM * LANES));
}

INLINE void start_sums(Shape shape, const Convolution *layer, ptrdiff_t channel, Span terms,
                       Sums *sums) {
    EACH(row, TILE_ROWS) {
        const ptrdiff_t own = channel + (shape.is_pair && row >= HALF_TILE ? LANES : 0);
        if (has_codes(shape.loop)) {
            sums->ints[row] = shape.loop == SLIDING_CODES
                                  ? sliding_start(layer, own, terms, row % ALIGNMENTS)
                                  : (Ints)floats_load_addend((const float *)layer->initial + own);
            PIN(sums->ints[row]);
        } else {
            sums->floats[row] = floats_load_addend(layer->bias + own);
            PIN(sums->floats[row]);
        }
    }
}

/* The sums of the register that begins at `channel`. Those of codes are the bits of integers. */
INLINE void add_terms(Shape shape, const Convolution *layer, ptrdiff_t channel, TileInput input,
                      Floats rows[TILE_ROWS]) {
    const Loop loop = shape.loop;
    const Span terms = loop == SLIDING_CODES  ? input.terms
                       : loop == THREE_FLOATS ? (Span){0, 1}
                                              : layer->spans[(size_t)channel / LANES];
    const ptrdiff_t term_words = words_a_term(loop) * LANES;
    ptrdiff_t index = terms.first;
    Term term = {layer->packed + channel * layer->terms * words_a_term(loop) + index * term_words,
                 shape.is_pair, layer->terms * term_words, layer->is_light};
    Sums sums;
    start_sums(shape, layer, channel, terms, &sums);
#ifdef __x86_64__
    if (LIKES_LIGHT && loop == SLIDING_CODES && !shape.is_stub && term.is_light)
        for (; index + 2 < terms.end; index += 2, term.words += 2 * term_words)
            add_two_sliding_terms(sums.ints, input.words + index * COLUMN, term.words);
#endif
    do {
        const Word *words =
            input.words + (is_dense(loop) ? input.offsets[index] : index * input.term_words);
        HIDE(words);
        add_term(shape, &sums, words, input.row_words, term);
        term.words += term_words;
    } while (++index < terms.end);
    EACH(row, TILE_ROWS) {
        if (has_codes(loop)) PIN(sums.ints[row]);
        rows[row] = has_codes(loop) ? (Floats)sums.ints[row] : sums.floats[row];
    }
}

#ifdef HAS_HALVES
#define WITH_HALVES(...) __VA_ARGS__
#else
#define WITH_HALVES(...)
#endif

/* Below, the loop need not be a constant. */
#define ADD_TERMS(...) add_terms((Shape){.loop = __VA_ARGS__}, layer, channel, input, rows)

/* The sums of one register, or with no convolution, the rows of the input. */
INLINE void make_tile(Shape shape, const Convolution *layer, ptrdiff_t channel, TileInput input,
                      ptrdiff_t width, Floats rows[TILE_ROWS]) {
    switch (shape.loop) {
        case DENSE_CODES:
            return ADD_TERMS(DENSE_CODES);
#ifdef HAS_HALVES
        case NARROW_CODES:
            return add_narrow_terms(layer, channel, input.words, input.offsets, rows);
#endif
        case DENSE_FLOATS:
            return ADD_TERMS(DENSE_FLOATS);
        case DENSE_FEW_INPUTS:
            return ADD_TERMS(DENSE_FEW_INPUTS);
        case DEPTHWISE_CODES:
            return ADD_TERMS(DEPTHWISE_CODES);
        case DEPTHWISE_FLOATS:
            return ADD_TERMS(DEPTHWISE_FLOATS);
        case SLIDING_CODES:
            return shape.is_stub ? ADD_TERMS(SLIDING_CODES, .is_stub = true)
                                 : ADD_TERMS(SLIDING_CODES);
        case SLIDING_FLOATS:
            return ADD_TERMS(SLIDING_FLOATS);
        case THREE_FLOATS:
            return ADD_TERMS(THREE_FLOATS);
        default:
            return load_tile(rows, input.words, input.row_words, width);
    }
}

INLINE void make_pair(Loop loop, const Convolution *layer, ptrdiff_t channel, TileInput input,
                      Floats rows[TILE_ROWS]) {
    if (loop == DENSE_CODES)
        ADD_TERMS(DENSE_CODES, .is_pair = true);
    else if (loop == DENSE_FLOATS)
        ADD_TERMS(DENSE_FLOATS, .is_pair = true);
    else
        ADD_TERMS(DENSE_FEW_INPUTS, .is_pair = true);
}
