/* The inner loop of a long depthwise convolution.
 *
 * An ordinary tile loads one input for each product, and loads are then the limit. This one takes
 * its rows a dilation apart, so that they slide along the same inputs, and adds several terms at a
 * time: each input is loaded once and serves all of them.
 */

enum { LONG_ROWS = TILE_ROWS * PARTS };

typedef struct {
    Ints ints[LONG_ROWS];
    Floats floats[LONG_ROWS];
} LongTile;

#define EACH_LONG_ROW() \
    UNROLLED            \
    for (int row = 0; row < LONG_ROWS; row++)

INLINE void add_terms(bool is_int8, LongTile *tile, const Word *input, ptrdiff_t row_words,
                      const Word *packed) {
    const int term_rows = is_int8 ? CODES_A_WORD : 1;
    Floats weights[TERMS_AT_ONCE];
    UNROLLED
    for (int term = 0; term < TERMS_AT_ONCE; term++)
        weights[term] = floats_load(packed + term * COLUMN);
    UNROLLED
    for (int index = 0; index < LONG_ROWS + (TERMS_AT_ONCE - 1) * term_rows; index++) {
        Floats values = floats_load(input);
        PIN(values);
        input += row_words;
        __asm__("" : "+r"(input));
        UNROLLED
        for (int term = 0; term < TERMS_AT_ONCE; term++) {
            const int row = index - term * term_rows;
            if (row < 0 || row >= LONG_ROWS) continue;
            if (is_int8)
                tile->ints[row] = ints_dot(tile->ints[row], (Ints)values, (Ints)weights[term]);
            else
                tile->floats[row] = floats_fma(values, weights[term], tile->floats[row]);
        }
    }
}

/* One register's channels, from `channel` on, for LONG_ROWS steps that are a dilation apart. */
INLINE void long_tile(bool is_int8, const Convolution *layer, ptrdiff_t channel, const Word *input,
                      float *output) {
    const ptrdiff_t row_words = layer->dilation * COLUMN;
    const Word *packed =
        layer->packed + channel / COLUMN * layer->terms * COLUMN + channel % COLUMN;
    const Word *const end = packed + layer->terms * COLUMN;
    LongTile tile;
    EACH_LONG_ROW() {
        if (is_int8) {
            tile.ints[row] = ints_load(layer->initial + channel);
            PIN(tile.ints[row]);
        } else {
            tile.floats[row] = floats_load(layer->bias + channel);
            PIN(tile.floats[row]);
        }
    }
    do {
        add_terms(is_int8, &tile, input, row_words, packed);
        input += TERMS_AT_ONCE * (is_int8 ? CODES_A_WORD : 1) * row_words;
    } while ((packed += TERMS_AT_ONCE * COLUMN) < end);
    const Floats slope = floats_splat(layer->slope), bias = floats_load(layer->bias + channel);
    const Floats scale = is_int8 ? floats_load(layer->steps + channel) : bias;
    EACH_LONG_ROW() {
        if (is_int8) PIN(tile.ints[row]);
        const Floats values =
            is_int8 ? floats_fma(floats_of(tile.ints[row]), scale, bias) : tile.floats[row];
        floats_store(output + row * row_words, floats_leaky(values, slope));
    }
}

/* Writes `steps` rows of a column, rounded up to ROW_MULTIPLE dilations. */
INLINE void convolve_long_tiles(bool is_int8, const Convolution *layer, ptrdiff_t column,
                                const Word *input, ptrdiff_t steps, float *output) {
    for (ptrdiff_t first = 0; first < steps; first += LONG_ROWS * layer->dilation)
        for (ptrdiff_t step = first; step < smaller(steps, first + layer->dilation); step++)
            for (ptrdiff_t lane = 0; lane < COLUMN; lane += LANES)
                long_tile(is_int8, layer, column * COLUMN + lane, input + step * COLUMN + lane,
                          output + step * COLUMN + lane);
}
