/* All that follows a convolution, done to a tile in its registers: activation, scale, gated
 * residual, activation, pooling and the sum for the mean.
 */

/* A leaky rectifier, by its slope: 1, 0 or any other. */
typedef enum { LINEAR, RECTIFIED, LEAKY } Activation;

/* What the depthwise convolution is given: nothing, or the rows before or after their scale. */
typedef enum { NOT_KEPT, KEPT_UNSCALED, KEPT_SCALED } Kept;
typedef enum { NO_RESIDUAL, OWN_CHANNELS, ONE_CHANNEL } Residual;
typedef enum { AS_FLOATS, AS_CODES, NOT_STORED } Stored;

/* Which of those steps a tile goes through. Where it is a constant, they become straight code.
 * Its fields are single bytes, so that it has no padding and two can be compared. */
typedef struct {
    bool converts; /* Sums of codes that have no origin. */
    uint8_t first; /* The convolution's Activation. */
    uint8_t kept;
    bool scales;
    bool finishes; /* Otherwise nothing below applies. */
    uint8_t residual;
    uint8_t last;     /* The block's Activation. */
    bool has_final;   /* A further scale and leaky rectifier. */
    uint8_t halvings; /* Of the steps, by a pool of 2 or 4. */
    bool pools_maximum, adds_up;
    uint8_t stored;
} Form;

/* Their constants. Arrays have a value for each channel. */
typedef struct {
    float first_origin, last_origin;
    float first_bend, last_bend, final_bend; /* A rectifier's slope less 1. */
    const float *scale, *shift, *residual_weights, *final_scale, *final_shift;
} Finish;

/* The memory of a register's rows. */
typedef struct {
    float *kept; /* Rows of COLUMN. */
    const float *residual;
    char *output;
    float *totals;
    ptrdiff_t residual_spacing, spacing, width; /* In values. */
} Place;

INLINE ptrdiff_t value_bytes(Stored stored) {
    return stored == AS_FLOATS ? sizeof(float) : stored == AS_CODES;
}

static Activation activation_of(float slope) {
    return slope == 1 ? LINEAR : slope == 0 ? RECTIFIED : LEAKY;
}

INLINE void activate(Floats rows[HALF_TILE], Activation activation, float origin, float bend) {
    if (activation == RECTIFIED) {
        EACH(row, HALF_TILE) rows[row] = floats_at_least(rows[row], floats_splat(origin));
    } else if (activation == LEAKY) {
        Floats below[HALF_TILE];
        EACH(row, HALF_TILE) below[row] = floats_at_most(rows[row], floats_splat(origin));
        EACH(row, HALF_TILE) rows[row] = floats_fma(below[row], floats_splat(bend), rows[row]);
    }
}

INLINE void keep_rows(const Floats rows[HALF_TILE], Place *place) {
    EACH(row, HALF_TILE) floats_store(place->kept + row * COLUMN, rows[row]);
    place->kept += HALF_TILE * COLUMN;
}

INLINE void add_residual(Floats rows[HALF_TILE], Residual kind, Floats weight, Place *place) {
    const void *residual = place->residual;
    if (kind == ONE_CHANNEL) {
        float values[HALF_TILE];
        EACH(row, HALF_TILE)
            values[row] = *(float *)next_row(&residual, place->residual_spacing, row);
        EACH(row, HALF_TILE) rows[row] = floats_fma_by(weight, values[row], rows[row]);
    } else {
        Floats values[HALF_TILE];
        EACH(row, HALF_TILE)
            values[row] = load_row(next_row(&residual, place->residual_spacing, row), place->width);
        EACH(row, HALF_TILE) rows[row] = floats_fma(values[row], weight, rows[row]);
    }
    place->residual += HALF_TILE * place->residual_spacing;
}

INLINE Floats pool_with(Floats pooled, Floats values, bool is_maximum) {
    return is_maximum ? floats_max(values, pooled) : pooled + values;
}

INLINE void write_codes(const Floats *rows, int count, const Place *place) {
    EACH(four, divide_up(count, CODES_A_WORD)) {
        Floats some[CODES_A_WORD];
        EACH(row, CODES_A_WORD) some[row] = rows[(four * CODES_A_WORD + row) % count];
        store_codes((uint8_t *)place->output + four * CODES_A_WORD * place->spacing, place->spacing,
                    some, (int)smaller(count, CODES_A_WORD), place->width);
    }
}

/* Pools and stores rows, and returns the sum of what it stored. */
INLINE Floats write_rows(const Floats rows[HALF_TILE], int pool, Form form, Place *place) {
    const int count = HALF_TILE / pool;
    Floats tree[2 * HALF_TILE];
    EACH(row, HALF_TILE) tree[row] = rows[row];
    EACH(halving, pool / 2)
        EACH(row, HALF_TILE >> (halving + 1))
            tree[row] = pool_with(tree[2 * row], tree[2 * row + 1], form.pools_maximum);
    if (pool > 1 && !form.pools_maximum)
        EACH(row, count) tree[row] *= 1 / (float)pool;
    const void *output = place->output;
    if (form.stored == AS_FLOATS)
        EACH(row, count) store_row(next_row(&output, place->spacing, row), tree[row], place->width);
    if (form.stored == AS_CODES) write_codes(tree, count, place);
    place->output += count * place->spacing * value_bytes(form.stored);
    /* In pairs, so that no addition waits for the one before. */
    EACH(node, count - 1) tree[count + node] = tree[2 * node] + tree[2 * node + 1];
    return tree[2 * count - 2];
}

/* Finishes rows of sums for the channels from `lane` on, and moves `place` past them. Returns the
 * sum of the rows that it wrote to the output. */
INLINE Floats finish_rows(Form form, const Finish *finish, ptrdiff_t lane, Floats rows[HALF_TILE],
                          Place *place) {
    if (form.converts)
        EACH(row, HALF_TILE) rows[row] = floats_of((Ints)rows[row]);
    activate(rows, form.first, finish->first_origin, finish->first_bend);
    if (form.kept == KEPT_UNSCALED) keep_rows(rows, place);
    if (form.scales) scale_rows(rows, finish->scale + lane, finish->shift + lane);
    if (form.kept == KEPT_SCALED) keep_rows(rows, place);
    if (!form.finishes) return floats_splat(0);
    const Floats weight = floats_load(finish->residual_weights + lane);
    if (form.residual == OWN_CHANNELS) add_residual(rows, OWN_CHANNELS, weight, place);
    if (form.residual == ONE_CHANNEL) add_residual(rows, ONE_CHANNEL, weight, place);
    activate(rows, form.last, finish->last_origin, finish->last_bend);
    if (form.has_final) {
        scale_rows(rows, finish->final_scale + lane, finish->final_shift + lane);
        activate(rows, LEAKY, 0, finish->final_bend);
    }
    if (form.halvings == 0) return write_rows(rows, 1, form, place);
    if (form.halvings == 1) return write_rows(rows, 2, form, place);
    return write_rows(rows, 4, form, place);
}

INLINE void add_to_totals(Form form, Place place, Floats total) {
    if (form.adds_up)
        store_row(place.totals, load_row(place.totals, place.width) + total, place.width);
}

/* One row, however narrow. */
INLINE void write_row(char *to, Floats values, ptrdiff_t width, Stored stored) {
    if (stored == AS_FLOATS) store_part((float *)to, 0, width, values);
    if (stored != AS_CODES) return;
    char codes[LANES];
    write_codes(&values, 1, &(Place){.output = codes, .width = LANES});
    memcpy(to, codes, (size_t)smaller(width, LANES));
}

static Stored stored_by(const Block *block, const Call *call) {
    return block->gives_codes ? AS_CODES : call->output ? AS_FLOATS : NOT_STORED;
}

/* Other pools, and those of a tile whose rows are not successive, take a pass of their own. */
static void pool_features(const Block *block, const Call *call, const float *features,
                          float *totals) {
    const ptrdiff_t channels = block->outputs, pool = block->pool;
    const Stored stored = stored_by(block, call);
    for (ptrdiff_t step = 0; step < call->output_steps; step++)
        for (ptrdiff_t channel = 0; channel < channels; channel += LANES) {
            const ptrdiff_t width = channels - channel;
            const float *first = features + step * pool * channels + channel;
            Floats pooled = load_part(first, 0, width);
            for (ptrdiff_t row = 1; row < pool; row++)
                pooled = pool_with(pooled, load_part(first + row * channels, 0, width),
                                   block->pools_maximum);
            if (!block->pools_maximum) pooled *= 1 / (float)pool;
            write_row((char *)call->output + (step * channels + channel) * value_bytes(stored),
                      pooled, width, stored);
            floats_store(totals + channel, floats_load(totals + channel) + pooled);
        }
}
