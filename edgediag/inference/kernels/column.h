/* The input of a depthwise convolution: one column of channels, through the link and padded.
 *
 * In INT8 a word holds the codes of four steps a dilation apart, so one dot product does four taps.
 * Steps a dilation apart make a chain. A sliding loop gets each chain by itself, cut into words.
 * The other gets the word that begins at every step.
 */

/* Up to COLUMN channels of a tensor, through time. */
typedef struct {
    const float *rows;
    ptrdiff_t spacing, width, steps;
} Column;

/* From one term's input to the next, in rows of the padded column. */
static ptrdiff_t term_rows(const Convolution *layer) {
    if (layer->loop == SLIDING_CODES) return 1;
    return layer->dilation * words_a_term(layer->loop) * (layer->is_int8 ? CODES_A_WORD : 1);
}

static ptrdiff_t chain_words(const Convolution *layer, ptrdiff_t output_steps) {
    const ptrdiff_t steps = round_up(divide_up(output_steps, layer->dilation), TILE_ROWS);
    return steps / CODES_A_WORD + layer->terms;
}

static ptrdiff_t padded_rows(const Convolution *layer, ptrdiff_t output_steps) {
    if (!layer->is_present) return 0;
    if (layer->loop == SLIDING_CODES) return layer->dilation * chain_words(layer, output_steps);
    if (slides(layer->loop))
        return round_up(output_steps, TILE_ROWS * layer->dilation) +
               layer->terms * term_rows(layer);
    return round_up(output_steps, TILE_ROWS) * layer->stride +
           (layer->terms - 1) * term_rows(layer);
}

/* The link, which puts a column's values on their way to codes. */
typedef struct {
    Floats scale[PARTS];
    const float *shift;
    float zero;
} Link;

/* One row of words, from step `first` on. Unless `is_inside`, some of its steps may be padding. */
INLINE void pack_word(Column input, const Link *link, bool is_inside, ptrdiff_t first,
                      ptrdiff_t dilation, Word *to) {
    const ptrdiff_t width = is_inside ? COLUMN : input.width;
    Floats values[PARTS][CODES_A_WORD];
    EACH(byte, CODES_A_WORD) {
        const ptrdiff_t step = first + byte * dilation;
        if (is_inside || (step >= 0 && step < input.steps)) {
            const float *row = input.rows + step * input.spacing;
            EACH(part, PARTS) values[part][byte] = load_part(row, part, width);
            Floats shifts[PARTS];
            EACH(part, PARTS) shifts[part] = floats_load_addend(link->shift + part * LANES);
            EACH(part, PARTS)
                values[part][byte] =
                    floats_fma(values[part][byte], link->scale[part], shifts[part]);
        } else {
            EACH(part, PARTS) values[part][byte] = floats_splat(link->zero);
        }
    }
    EACH(part, PARTS) ints_store(to + part * LANES, codes_by_lane(values[part]));
}

INLINE void fill_column(Word *to, Word word) {
    EACH(part, PARTS) ints_store(to + part * LANES, (Ints)((Signed){0} + (int32_t)word));
}

/* `count` rows of words, which begin at step `first` and then every `advance` steps. */
ON_ITS_OWN_PAGE void pack_words(const Block *block, ptrdiff_t channel, Column input,
                                ptrdiff_t first, ptrdiff_t advance, ptrdiff_t count, Word *to) {
    const Convolution *layer = &block->depthwise;
    const ptrdiff_t dilation = layer->dilation, reach = (CODES_A_WORD - 1) * dilation;
    const ptrdiff_t end = first + count * advance;
    const ptrdiff_t inside_end = input.width == COLUMN ? input.steps - reach : 0;
    const Word padding = (uint8_t)(layer->grid.zero - CODE_OFFSET) * 0x01010101u;
    Link link = {.shift = block->link_shift + channel, .zero = layer->grid.shifts[0]};
    EACH(part, PARTS) link.scale[part] = floats_load(block->link_scale + channel + part * LANES);
    ptrdiff_t step = first;
    /* Padding, words that are partly signal, whole ones, and then the same backwards. */
    for (; step < smaller(end, -reach); step += advance, to += COLUMN) fill_column(to, padding);
    for (; step < smaller(end, 0); step += advance, to += COLUMN)
        pack_word(input, &link, false, step, dilation, to);
    for (; step < smaller(end, inside_end); step += advance, to += COLUMN)
        pack_word(input, &link, true, step, dilation, to);
    for (; step < smaller(end, input.steps); step += advance, to += COLUMN)
        pack_word(input, &link, false, step, dilation, to);
    for (; step < end; step += advance, to += COLUMN) fill_column(to, padding);
}

static void pad_floats(const Block *block, ptrdiff_t channel, Column input, ptrdiff_t rows,
                       Word *to) {
    const ptrdiff_t left = block->depthwise.left;
    const ptrdiff_t first = smaller(rows, left), end = smaller(rows, left + input.steps);
    const Word padding = *(const Word *)&block->depthwise.padding;
    for (ptrdiff_t row = 0; row < first; row++) fill_column(to + row * COLUMN, padding);
    for (ptrdiff_t row = end; row < rows; row++) fill_column(to + row * COLUMN, padding);
    if (input.rows == (float *)to + left * COLUMN && !block->has_link) return;
    Floats scale[PARTS], shift[PARTS];
    EACH(part, PARTS) scale[part] = floats_load(block->link_scale + channel + part * LANES);
    EACH(part, PARTS) shift[part] = floats_load(block->link_shift + channel + part * LANES);
    for (ptrdiff_t row = first; row < end; row++)
        EACH(part, PARTS) {
            const Floats values =
                load_part(input.rows + (row - left) * input.spacing, part, input.width);
            floats_store(to + row * COLUMN + part * LANES,
                         floats_fma(values, scale[part], shift[part]));
        }
}

/* In float, `input` may already be in its place in `padded`. */
static void pad_column(const Block *block, ptrdiff_t channel, Column input, ptrdiff_t output_steps,
                       Word *padded) {
    const Convolution *layer = &block->depthwise;
    const ptrdiff_t rows = padded_rows(layer, output_steps), words = rows / layer->dilation;
    if (layer->loop == SLIDING_CODES)
        for (ptrdiff_t chain = 0; chain < layer->dilation; chain++)
            pack_words(block, channel, input, chain - layer->left, CODES_A_WORD * layer->dilation,
                       words, padded + chain * words * COLUMN);
    else if (layer->loop == DEPTHWISE_CODES)
        pack_words(block, channel, input, -layer->left, 1, rows, padded);
    else
        pad_floats(block, channel, input, rows, padded);
}
