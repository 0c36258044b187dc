/* Depthwise convolution of one column, with any length, dilation and stride.
 *
 * In INT8, each padded step becomes a word that holds its own code and those of the next three
 * taps. One dot product then does four taps of sixteen channels.
 */

/* From one term's input to the next, in steps. */
static ptrdiff_t term_spacing(const Convolution *layer) {
    return layer->dilation * (layer->is_int8 ? CODES_A_WORD : 1);
}

/* Results are written in multiples of this many steps. */
static ptrdiff_t steps_at_once(const Convolution *layer) {
    return ROW_MULTIPLE * (layer->is_long ? layer->dilation : 1);
}

static ptrdiff_t padded_rows(const Convolution *layer, ptrdiff_t output_steps) {
    if (!layer->is_present) return 0;
    return round_up(output_steps, steps_at_once(layer)) * layer->stride +
           (layer->terms - 1) * term_spacing(layer);
}

static void depthwise_offsets(const Convolution *layer, int32_t *offsets) {
    for (ptrdiff_t term = 0; term < layer->terms; term++)
        offsets[term] = (int32_t)(term * term_spacing(layer) * COLUMN);
}

INLINE void pad_codes(const Block *block, ptrdiff_t channel, Column input, ptrdiff_t steps,
                      ptrdiff_t rows, Word *to) {
    const Convolution *layer = &block->depthwise;
    const ptrdiff_t dilation = layer->dilation, left = layer->left;
    const ptrdiff_t end = smaller(rows, left + steps);
    const Unsigned zero = (Unsigned){0} + (uint8_t)(layer->zero - CODE_OFFSET),
                   zeros = zero * 0x01010101;
    Floats scale[PARTS], shift[PARTS];
    EACH_PART() scale[part] = floats_load(block->link_scale + channel + part * LANES);
    EACH_PART() shift[part] = floats_load(block->link_shift + channel + part * LANES);
    for (ptrdiff_t row = end; row < rows; row++)
        EACH_PART() ints_store(to + row * COLUMN + part * LANES, (Ints)zeros);
    /* Backwards along each chain of taps, a word is the one before it with a new lowest byte. */
    for (ptrdiff_t chain = 1; chain <= dilation; chain++) {
        Unsigned words[PARTS];
        EACH_PART() words[part] = zeros;
        ptrdiff_t row = left + steps - chain;
        for (; row >= left; row -= dilation)
            EACH_PART() {
                const Floats values =
                    load_part(input.rows + (row - left) * input.spacing, part, input.width);
                const Unsigned codes =
                    (Unsigned)codes_of(floats_fma(values, scale[part], shift[part]));
                words[part] = words[part] << 8 | (CODE_OFFSET ? codes & 0xff : codes);
                if (row < rows)
                    ints_store(to + row * COLUMN + part * LANES, operand_of((Ints)words[part]));
            }
        for (; row >= 0; row -= dilation)
            EACH_PART() {
                words[part] = words[part] << 8 | zero;
                if (row < rows)
                    ints_store(to + row * COLUMN + part * LANES, operand_of((Ints)words[part]));
            }
    }
}

INLINE void pad_floats(const Block *block, ptrdiff_t channel, Column input, ptrdiff_t steps,
                       ptrdiff_t rows, Word *to) {
    const ptrdiff_t left = block->depthwise.left;
    const ptrdiff_t first = smaller(rows, left), end = smaller(rows, left + steps);
    Floats scale[PARTS], shift[PARTS];
    EACH_PART() scale[part] = floats_load(block->link_scale + channel + part * LANES);
    EACH_PART() shift[part] = floats_load(block->link_shift + channel + part * LANES);
    memset(to, 0, (size_t)first * COLUMN * sizeof(Word));
    memset(to + end * COLUMN, 0, (size_t)(rows - end) * COLUMN * sizeof(Word));
    if (input.rows == (float *)to + left * COLUMN && !block->has_link) return;
    for (ptrdiff_t row = first; row < end; row++)
        EACH_PART() {
            const Floats values =
                load_part(input.rows + (row - left) * input.spacing, part, input.width);
            floats_store(to + row * COLUMN + part * LANES,
                         floats_fma(values, scale[part], shift[part]));
        }
}

/* Applies the link to a column and pads it. In float with no link, it may be in place already. */
SEPARATE void pad_column(const Block *block, const Call *call, ptrdiff_t channel, Column input,
                         Word *padded) {
    const ptrdiff_t rows = padded_rows(&block->depthwise, call->feature_steps);
    if (!block->depthwise.is_int8)
        pad_floats(block, channel, input, call->dense_steps, rows, padded);
    else if (block->dense.is_present)
        pad_codes(block, channel, (Column){input.rows, COLUMN, COLUMN}, call->dense_steps, rows,
                  padded);
    else
        pad_codes(block, channel, input, call->dense_steps, rows, padded);
}

SEPARATE void depthwise(const Convolution *layer, ptrdiff_t column, const Word *padded,
                        const int32_t *offsets, ptrdiff_t steps, float *output) {
#define TILES(int8, words)                                                                    \
    convolve_tiles(                                                                           \
        (TileShape){.is_int8 = int8, .is_depthwise = true, .columns = 1, .row_words = words}, \
        layer, column, padded, offsets, steps, &output)
    if (layer->is_long && layer->is_int8)
        convolve_long_tiles(true, layer, column, padded, steps, output);
    else if (layer->is_long)
        convolve_long_tiles(false, layer, column, padded, steps, output);
    else if (layer->stride == 1 && layer->is_int8)
        TILES(true, COLUMN);
    else if (layer->stride == 1)
        TILES(false, COLUMN);
    else if (layer->is_int8)
        TILES(true, layer->stride * COLUMN);
    else
        TILES(false, layer->stride * COLUMN);
#undef TILES
}
