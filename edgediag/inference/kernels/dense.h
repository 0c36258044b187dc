/* Dense convolution, of which pointwise is the case of one tap.
 *
 * The input is first copied, quantised if need be, into padded planes: one for each group of
 * channels and each phase of the stride. Within a plane successive steps are then a fixed few words
 * apart, whatever the layer, and a tile addresses all of its rows from one register.
 */

enum { FEWEST_GROUPED_CHANNELS = 8 };

typedef struct {
    ptrdiff_t row_words; /* A group is a column of codes, a column of floats, or one float. */
    ptrdiff_t groups, rows, words;
} Planes;

static Planes planes_for(const Convolution *layer, ptrdiff_t steps) {
    Planes planes = {0};
    if (!layer->is_present) return planes;
    planes.row_words = layer->is_int8                             ? COLUMN / CODES_A_WORD
                       : layer->inputs >= FEWEST_GROUPED_CHANNELS ? COLUMN
                                                                  : 1;
    planes.groups = divide_up(layer->words_a_tap, planes.row_words);
    planes.rows =
        round_up(steps, ROW_MULTIPLE) + (layer->taps - 1) * layer->dilation / layer->stride;
    /* Planes a power of two apart would compete for the same cache sets. */
    planes.rows += planes.rows % ROW_MULTIPLE ? 0 : 4;
    planes.words = layer->stride * planes.groups * planes.rows * planes.row_words;
    return planes;
}

static void dense_offsets(const Convolution *layer, Planes planes, int32_t *offsets) {
    const ptrdiff_t plane_words = planes.rows * planes.row_words;
    for (ptrdiff_t tap = 0; tap < layer->taps; tap++) {
        const ptrdiff_t ahead = tap * layer->dilation;
        ptrdiff_t offset = ahead % layer->stride * planes.groups * plane_words +
                           ahead / layer->stride * planes.row_words;
        for (ptrdiff_t word = 0; word < layer->words_a_tap; offset += plane_words)
            for (ptrdiff_t index = 0; index < planes.row_words && word < layer->words_a_tap;
                 index++, word++)
                *offsets++ = (int32_t)(offset + index);
    }
}

INLINE void copy_group(const float *from, ptrdiff_t width, bool quantises, Floats scale,
                       Floats zero, Word *to) {
    Ints codes[PARTS];
    EACH_PART() {
        const Floats values = load_part(from, part, width);
        if (quantises)
            codes[part] = codes_of(floats_fma(values, scale, zero));
        else
            floats_store(to + part * LANES, values);
    }
    if (quantises) store_low_bytes(to, codes);
}

INLINE void copy_rows(const Convolution *layer, Planes planes, bool quantises, const float *from,
                      ptrdiff_t count, Word *to) {
    const Floats scale = floats_splat(layer->inverse_step), zero = floats_splat((float)layer->zero);
    const ptrdiff_t channels = layer->inputs, spacing = layer->stride * channels;
    const ptrdiff_t plane_words = planes.rows * planes.row_words;
    for (ptrdiff_t row = 0; row < count; row++) {
        const float *values = from + row * spacing;
        Word *words = to + row * planes.row_words;
        ptrdiff_t left = channels;
        for (; left > COLUMN; left -= COLUMN, values += COLUMN, words += plane_words)
            copy_group(values, COLUMN, quantises, scale, zero, words);
        copy_group(values, left, quantises, scale, zero, words);
    }
}

static void fill_planes(const Convolution *layer, Planes planes, const Call *call, Word *to) {
    const ptrdiff_t plane_words = planes.rows * planes.row_words, stride = layer->stride;
    const size_t row_bytes = (size_t)planes.row_words * sizeof(Word);
    const int padding = layer->is_int8 ? layer->zero - CODE_OFFSET : 0;
    for (ptrdiff_t phase = 0; phase < stride; phase++, to += planes.groups * plane_words) {
        /* Row r holds step r * stride + phase - left. Rows from `first` to `end` are signal. */
        const ptrdiff_t end =
            smaller(planes.rows, divide_up(call->input_steps + layer->left - phase, stride));
        const ptrdiff_t first = smaller(end, divide_up(layer->left - phase, stride));
        for (Word *plane = to; plane < to + planes.groups * plane_words; plane += plane_words) {
            memset(plane, padding, (size_t)first * row_bytes);
            memset(plane + end * planes.row_words, padding,
                   (size_t)(planes.rows - end) * row_bytes);
        }
        if (first == end) continue;
        const float *from = call->input + (first * stride + phase - layer->left) * layer->inputs;
        Word *rows = to + first * planes.row_words;
        if (layer->is_int8)
            copy_rows(layer, planes, true, from, end - first, rows);
        else if (planes.row_words > 1)
            copy_rows(layer, planes, false, from, end - first, rows);
        else
            for (ptrdiff_t channel = 0; channel < layer->inputs; channel++)
                for (ptrdiff_t row = 0; row < end - first; row++)
                    rows[channel * plane_words + row] =
                        ((const Word *)from)[row * stride * layer->inputs + channel];
    }
}

/* How many columns to compute together, starting at this one. */
static int columns_together(const Convolution *layer, ptrdiff_t column) {
    if (TILE_COLUMNS == 1 || (column + 1) * COLUMN >= layer->outputs) return 1;
    const ptrdiff_t later = layer->first_term[column + 1] - layer->first_term[column];
    const ptrdiff_t sooner = layer->end_term[column] - layer->end_term[column + 1];
    return (later == 0 && sooner == 0) || (later > 0 && sooner > 0) ? TILE_COLUMNS : 1;
}

INLINE void dense_columns(int columns, bool is_nested, const Convolution *layer, Planes planes,
                          ptrdiff_t column, const Word *input, const int32_t *offsets,
                          ptrdiff_t steps, float *const *outputs) {
#define TILES(int8, words)                                                                    \
    convolve_tiles(                                                                           \
        (TileShape){                                                                          \
            .is_int8 = int8, .columns = columns, .is_nested = is_nested, .row_words = words}, \
        layer, column, input, offsets, steps, outputs)
    if (layer->is_int8)
        TILES(true, COLUMN / CODES_A_WORD);
    else if (planes.row_words > 1)
        TILES(false, COLUMN);
    else
        TILES(false, 1);
#undef TILES
}

SEPARATE void dense(int columns, const Convolution *layer, Planes planes, ptrdiff_t column,
                    const Word *input, const int32_t *offsets, ptrdiff_t steps,
                    float *const *outputs) {
    if (columns > 1 && layer->first_term[column] != layer->first_term[column + 1])
        dense_columns(TILE_COLUMNS, true, layer, planes, column, input, offsets, steps, outputs);
    else if (columns == TILE_COLUMNS)
        dense_columns(TILE_COLUMNS, false, layer, planes, column, input, offsets, steps, outputs);
    else
        dense_columns(1, false, layer, planes, column, input, offsets, steps, outputs);
}
