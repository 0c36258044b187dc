/* The inner loop of every convolution: a tile of sums that stays in registers.
 *
 * Callers pass constants for all that decides its shape, so each gets a loop of its own.
 */

typedef struct {
    bool is_int8;
    bool is_depthwise; /* Each lane has its own input; otherwise one word goes to all lanes. */
    int columns;
    bool is_nested;      /* The second column's terms lie strictly within the first's. */
    ptrdiff_t row_words; /* From one step's input to the next. */
} TileShape;

/* Only one of the two is used. A single array with casts would be copied about in the loop. */
typedef struct {
    Ints ints[TILE_ROWS][TILE_COLUMNS * PARTS];
    Floats floats[TILE_ROWS][TILE_COLUMNS * PARTS];
} Tile;

#define EACH_ROW() \
    UNROLLED       \
    for (int row = 0; row < TILE_ROWS / shape.columns; row++)
#define EACH_REGISTER() \
    UNROLLED            \
    for (int index = 0; index < shape.columns * PARTS; index++)

INLINE void start_tile(TileShape shape, Tile *tile, const Convolution *layer, ptrdiff_t channel) {
    EACH_ROW()
        EACH_REGISTER() {
            if (shape.is_int8) {
                tile->ints[row][index] = ints_load(layer->initial + channel + index * LANES);
                PIN(tile->ints[row][index]);
            } else {
                tile->floats[row][index] = floats_load(layer->bias + channel + index * LANES);
                PIN(tile->floats[row][index]);
            }
        }
}

INLINE void add_term(TileShape shape, int columns, Tile *tile, const Word *input,
                     const Word *weights, ptrdiff_t column_words) {
    EACH_ROW()
        EACH_REGISTER() {
            if (index >= columns * PARTS) continue;
            const ptrdiff_t lane = index % PARTS * LANES;
            const Word *words = input + row * shape.row_words;
            const Word *factors = weights + index / PARTS * column_words + lane;
            if (shape.is_int8) {
                const Ints codes =
                    shape.is_depthwise ? ints_load(words + lane) : operand_splat(words);
                tile->ints[row][index] =
                    ints_dot(tile->ints[row][index], codes, ints_load(factors));
            } else {
                const Floats values = shape.is_depthwise ? floats_load(words + lane)
                                                         : floats_splat(*(const float *)words);
                tile->floats[row][index] =
                    floats_fma(values, floats_load(factors), tile->floats[row][index]);
            }
        }
}

INLINE void store_tile(TileShape shape, Tile *tile, const Convolution *layer, ptrdiff_t channel,
                       float *const *outputs, ptrdiff_t step) {
    const Floats slope = floats_splat(layer->slope);
    EACH_REGISTER() {
        float *const to = outputs[index / PARTS] + step * COLUMN + index % PARTS * LANES;
        const ptrdiff_t first = channel + index * LANES;
        const Floats bias = floats_load(layer->bias + first);
        const Floats scale = shape.is_int8 ? floats_load(layer->steps + first) : bias;
        EACH_ROW() {
            if (shape.is_int8) PIN(tile->ints[row][index]);
            Floats values = shape.is_int8
                                ? floats_fma(floats_of(tile->ints[row][index]), scale, bias)
                                : tile->floats[row][index];
            floats_store(to + row * COLUMN, floats_leaky(values, slope));
        }
    }
}

/* Terms from `term` to `end`, at least one, for the tile's first `columns`. */
INLINE void add_terms_between(TileShape shape, int columns, Tile *tile, const Word *input,
                              const int32_t *offsets, const Word *packed, ptrdiff_t column_words,
                              ptrdiff_t term, ptrdiff_t end) {
    do {
        const Word *words = input + offsets[term];
        __asm__("" : "+r"(words)); /* Or the optimiser would keep a pointer for every row. */
        add_term(shape, columns, tile, words, packed + term * COLUMN, column_words);
    } while (++term < end);
}

/* Writes `steps` rows, rounded up to ROW_MULTIPLE, to each of the columns' outputs. A term's input
 * lies `offsets[term]` words from that of its step. */
INLINE void convolve_tiles(TileShape shape, const Convolution *layer, ptrdiff_t column,
                           const Word *input, const int32_t *offsets, ptrdiff_t steps,
                           float *const *outputs) {
    const ptrdiff_t column_words = layer->terms * COLUMN, last = column + shape.columns - 1;
    const ptrdiff_t first = layer->first_term[column], end = layer->end_term[column];
    const ptrdiff_t shared_first = layer->first_term[last], shared_end = layer->end_term[last];
    const Word *const packed = layer->packed + column * column_words;
    for (ptrdiff_t step = 0; step < steps; step += TILE_ROWS / shape.columns) {
        const Word *words = input + step * shape.row_words;
        Tile tile;
        start_tile(shape, &tile, layer, column * COLUMN);
        if (shape.is_nested)
            add_terms_between(shape, 1, &tile, words, offsets, packed, column_words, first,
                              shared_first);
        add_terms_between(shape, shape.columns, &tile, words, offsets, packed, column_words,
                          shared_first, shared_end);
        if (shape.is_nested)
            add_terms_between(shape, 1, &tile, words, offsets, packed, column_words, shared_end,
                              end);
        store_tile(shape, &tile, layer, column * COLUMN, outputs, step);
    }
}
