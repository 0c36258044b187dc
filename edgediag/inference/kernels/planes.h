/* The input of a dense convolution, of which pointwise is the case of one tap.
 *
 * It is copied, quantised if need be, into padded planes: one for each group of channels and each
 * phase of the stride. Within a plane successive steps are then a fixed few words apart, whatever
 * the layer, and a tile addresses all of its rows from one register.
 */

enum { ROWS_COPIED = 4 }; /* At once. A plane has room for those past its last. */

/* A layer's input, with what it reads of each row. A patch is one row that overlaps the next. */
typedef struct {
    const char *values;
    bool is_codes;
    ptrdiff_t steps, channels, row_bytes;
} Source;

/* The geometry is the layer's own or, over patches, that of a pointwise one. */
typedef struct {
    ptrdiff_t taps, stride, left;
    ptrdiff_t groups, rows;
    ptrdiff_t plane_words, words;
} Planes;

/* A group is a column of codes, a column of floats, or one float. */
INLINE ptrdiff_t plane_row_words(Loop loop) {
    return is_dense_codes(loop) ? COLUMN / CODES_A_WORD : loop == DENSE_FLOATS ? COLUMN : 1;
}

static ptrdiff_t row_values(const Convolution *layer) {
    return layer->inputs * (layer->takes_patches ? layer->taps : 1);
}

static Planes planes_for(const Convolution *layer, const Call *call) {
    if (!layer->is_present) return (Planes){0};
    Planes planes = {.taps = layer->taps, .stride = layer->stride, .left = layer->left};
    if (layer->takes_patches) planes = (Planes){.taps = 1, .stride = 1};
    planes.groups = divide_up(row_values(layer), layer->loop == DENSE_FEW_INPUTS ? 1 : COLUMN);
    planes.rows = round_up(call->dense_steps, ROW_MULTIPLE) +
                  (planes.taps - 1) * layer->dilation / planes.stride;
    /* An odd multiple: planes a power of two apart would compete for the same cache sets. */
    const ptrdiff_t held = ((divide_up(planes.rows, ROWS_COPIED) + 1) | 1) * ROWS_COPIED;
    planes.plane_words = held * plane_row_words(layer->loop);
    planes.words = planes.stride * planes.groups * planes.plane_words;
    return planes;
}

/* For the padded signal that patches are cut from. */
static ptrdiff_t signal_words(const Convolution *layer, const Call *call) {
    return layer->takes_patches * (layer->left + call->input_steps + layer->right) * layer->inputs;
}

static Source source_of(const Convolution *layer, const Call *call, Word *signal) {
    const ptrdiff_t size = call->takes_codes ? 1 : sizeof(float), step_bytes = layer->inputs * size;
    if (!layer->takes_patches)
        return (Source){call->input, call->takes_codes, call->input_steps, layer->inputs,
                        step_bytes};
    memset(signal, call->takes_codes ? layer->grid.zero : 0,
           (size_t)(signal_words(layer, call) * size));
    memcpy((char *)signal + layer->left * step_bytes, call->input,
           (size_t)(call->input_steps * step_bytes));
    return (Source){(const char *)signal, call->takes_codes, call->dense_steps, row_values(layer),
                    layer->stride * step_bytes};
}

/* How many words each term's input lies from the first plane's row for its step. */
static void dense_offsets(const Convolution *layer, Planes planes, int32_t *offsets) {
    const ptrdiff_t row_words = plane_row_words(layer->loop), terms = layer->terms / planes.taps;
    const int a_term = words_a_term(layer->loop);
    for (ptrdiff_t tap = 0; tap < planes.taps; tap++) {
        const ptrdiff_t ahead = tap * layer->dilation;
        ptrdiff_t row = ahead % planes.stride * planes.groups * planes.plane_words +
                        ahead / planes.stride * row_words;
        for (ptrdiff_t term = 0; term < terms; row += planes.plane_words)
            for (ptrdiff_t word = 0; word < row_words && term < terms; word += a_term, term++)
                *offsets++ = (int32_t)(row + word);
    }
}

/* One group of ROWS_COPIED rows. Codes are `scale` times a value, plus `*zero`. */
INLINE void copy_group(Loop loop, const float *const rows[ROWS_COPIED], ptrdiff_t channel,
                       ptrdiff_t width, Floats scale, const float *zero, Word *to) {
    enum { COUNT = ROWS_COPIED * PARTS, AT_ONCE = COUNT < 8 ? COUNT : 8 };
    EACH(turn, COUNT / AT_ONCE) {
        Floats values[AT_ONCE], rounded[AT_ONCE];
        EACH(index, AT_ONCE)
            values[index] =
                load_part(rows[(turn * AT_ONCE + index) / PARTS] + channel, index % PARTS, width);
        if (loop == DENSE_FLOATS) {
            EACH(index, AT_ONCE) floats_store(to + (turn * AT_ONCE + index) * LANES, values[index]);
            continue;
        }
        EACH(index, AT_ONCE) rounded[index] = floats_load_addend(zero);
        EACH(index, AT_ONCE) rounded[index] = floats_fma(values[index], scale, rounded[index]);
        EACH(part, AT_ONCE / CODES_A_WORD)
            ints_store(to + (turn * AT_ONCE / CODES_A_WORD + part) * LANES,
                       codes_in_order(rounded + part * CODES_A_WORD));
    }
}

/* These three copy all the steps of `source`, each into its own kind of plane. */
INLINE void copy_rows(Loop loop, const Grid *grid, Source source, ptrdiff_t plane_words, Word *to) {
    const Floats scale = floats_splat(grid->scale);
    for (ptrdiff_t first = 0; first < source.steps; first += ROWS_COPIED) {
        const float *rows[ROWS_COPIED];
        EACH(row, ROWS_COPIED)
            rows[row] = (const float *)(source.values +
                                        smaller(first + row, source.steps - 1) * source.row_bytes);
        Word *words = to + first * plane_row_words(loop);
        ptrdiff_t channel = 0;
        for (; channel + COLUMN <= source.channels; channel += COLUMN, words += plane_words)
            copy_group(loop, rows, channel, COLUMN, scale, grid->shifts, words);
        if (channel < source.channels)
            copy_group(loop, rows, channel, source.channels - channel, scale, grid->shifts, words);
    }
}

INLINE void copy_codes(Source source, ptrdiff_t plane_words, Word *to) {
    typedef uint8_t Row __attribute__((vector_size(COLUMN), aligned(1), may_alias));
    enum { AT_ONCE = 8 };
    for (ptrdiff_t channel = 0; channel < source.channels; channel += COLUMN, to += plane_words) {
        const ptrdiff_t width = smaller(COLUMN, source.channels - channel);
        const char *from = source.values + channel;
        Row *row = (Row *)to, rows[AT_ONCE];
        ptrdiff_t left = source.steps;
        for (; width == COLUMN && left >= AT_ONCE;
             left -= AT_ONCE, from += AT_ONCE * source.row_bytes) {
            EACH(index, AT_ONCE) rows[index] = *(const Row *)(from + index * source.row_bytes);
            EACH(index, AT_ONCE) *row++ = rows[index] ^ CODE_OFFSET;
        }
        for (; left; left--, from += source.row_bytes) {
            Row part = {0};
            memcpy(&part, from, (size_t)width);
            *row++ = part ^ CODE_OFFSET;
        }
    }
}

static void copy_channels(Source source, ptrdiff_t plane_words, Word *to) {
    if (source.row_bytes == sizeof(Word)) {
        memcpy(to, source.values, (size_t)source.steps * sizeof(Word));
        return;
    }
    for (ptrdiff_t channel = 0; channel < source.channels; channel++, to += plane_words)
        for (ptrdiff_t row = 0; row < source.steps; row++)
            to[row] = ((const Word *)(source.values + row * source.row_bytes))[channel];
}

ON_ITS_OWN_PAGE void fill_planes(const Convolution *layer, Planes planes, Source source, Word *to) {
    const ptrdiff_t plane_words = planes.plane_words, stride = planes.stride;
    const ptrdiff_t row_words = plane_row_words(layer->loop);
    const size_t row_bytes = (size_t)row_words * sizeof(Word);
    const int padding = layer->is_int8 ? layer->grid.zero - CODE_OFFSET : 0;
    for (ptrdiff_t phase = 0; phase < stride; phase++) {
        /* Row r holds step r * stride + phase - left. Rows from `first` to `end` are signal. */
        const ptrdiff_t end =
            smaller(planes.rows, divide_up(source.steps + planes.left - phase, stride));
        const ptrdiff_t first = smaller(end, divide_up(planes.left - phase, stride));
        if (first < end) {
            Source part = source;
            part.values += (first * stride + phase - planes.left) * source.row_bytes;
            part.row_bytes *= stride;
            part.steps = end - first;
            Word *rows = to + first * row_words;
            if (source.is_codes)
                copy_codes(part, plane_words, rows);
            else if (layer->is_int8)
                copy_rows(DENSE_CODES, &layer->grid, part, plane_words, rows);
            else if (layer->loop == DENSE_FLOATS)
                copy_rows(DENSE_FLOATS, &layer->grid, part, plane_words, rows);
            else
                copy_channels(part, plane_words, rows);
        }
        for (ptrdiff_t group = 0; group < planes.groups; group++, to += plane_words) {
            memset(to, padding, (size_t)first * row_bytes);
            memset(to + end * row_words, padding, (size_t)(planes.rows - end) * row_bytes);
        }
    }
}
