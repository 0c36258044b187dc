/* One convolution of a column or two of channels through all its steps, a tile at a time. */

/* Pointers are to the first channel at the first step. */
typedef struct {
    const Convolution *layer; /* If absent, the tiles are rows of the block's input. */
    ptrdiff_t channel, width, steps;
    TileInput input;
    ptrdiff_t chain_words; /* From one chain's input to the next's. */
    Span signal;           /* SLIDING_CODES: the words of a chain that are not all padding. */
    Form form;
    Finish finish;
    Place place;
    ptrdiff_t kept_words; /* From one kept column to the next. */
} Sweep;

/* A sliding tile's rows are a dilation apart. So it takes that many passes, each along a chain. */
INLINE ptrdiff_t chains_of(Loop loop, const Convolution *layer) {
    return slides(loop) ? layer->dilation : 1;
}

/* Where the tiles of all registers at the same steps read and write. */
typedef struct {
    TileInput input;
    Place place;
} Position;

/* That of the tiles which begin at row `index` of a chain. */
INLINE Position position_at(Loop loop, Form form, const Sweep *sweep, ptrdiff_t chain,
                            ptrdiff_t index) {
    const ptrdiff_t chains = chains_of(loop, sweep->layer), step = chain + index * chains;
    Position at = {sweep->input, sweep->place};
    at.input.words += chain * sweep->chain_words + index * at.input.row_words;
    if (loop == SLIDING_CODES) {
        const ptrdiff_t word = (size_t)index / CODES_A_WORD, terms = sweep->layer->terms;
        const ptrdiff_t last_word = word + divide_up(TILE_ROWS - ALIGNMENTS, CODES_A_WORD);
        const ptrdiff_t first = sweep->signal.first - last_word;
        at.input.terms.first = (int32_t)smaller(larger(first, 0), terms - 1);
        at.input.terms.end =
            (int32_t)smaller(larger(sweep->signal.end - word, at.input.terms.first + 1), terms);
    }
    if (form.kept) at.place.kept += step * COLUMN;
    if (form.residual) at.place.residual += step * at.place.residual_spacing;
    at.place.output += (step >> form.halvings) * at.place.spacing * value_bytes(form.stored);
    at.place.residual_spacing *= chains;
    at.place.spacing *= chains;
    return at;
}

/* That of the one register which begins `lane` channels on. */
INLINE Position at_lane(Loop loop, Form form, const Sweep *sweep, Position at, ptrdiff_t lane) {
    if (!is_dense(loop)) at.input.words += lane;
    if (form.kept) at.place.kept += PARTS > 1 || !lane ? lane : sweep->kept_words;
    if (form.residual == OWN_CHANNELS) at.place.residual += lane;
    at.place.output += lane * value_bytes(form.stored);
    at.place.totals += lane;
    at.place.width = smaller(LANES, sweep->width - lane);
    return at;
}

/* The tile of one register, at that register's position. */
INLINE void run_tile(Shape shape, Form form, const Sweep *sweep, ptrdiff_t lane, Position at) {
    Floats rows[TILE_ROWS];
    make_tile(shape, sweep->layer, sweep->channel + lane, at.input, at.place.width, rows);
    Floats total = finish_rows(form, &sweep->finish, lane, rows, &at.place);
    if (!shape.is_stub)
        total += finish_rows(form, &sweep->finish, lane, rows + HALF_TILE, &at.place);
    add_to_totals(form, at.place, total);
}

/* Whether two registers from `lane` on can share their inputs: they must have the same terms. */
INLINE bool is_pair(Loop loop, const Sweep *sweep, ptrdiff_t lane) {
    if (!HAS_PAIRS || !is_dense(loop) || loop == NARROW_CODES || lane + 2 * LANES > sweep->width)
        return false;
    const Span *spans = sweep->layer->spans + (size_t)(sweep->channel + lane) / LANES;
    return spans[0].first == spans[1].first && spans[0].end == spans[1].end;
}

/* The steps of a tile for two registers, as two pairs in turn. */
INLINE void run_pairs(Loop loop, Form form, const Sweep *sweep, ptrdiff_t lane, Position at) {
    Place places[2];
    EACH(side, 2) {
        places[side] = at_lane(loop, form, sweep, at, lane + side * LANES).place;
        places[side].width = LANES;
    }
    _Pragma("GCC unroll 1") for (int half = 0; half < 2; half++) {
        Floats rows[TILE_ROWS];
        make_pair(loop, sweep->layer, sweep->channel + lane, at.input, rows);
        EACH(side, 2) {
            const Floats total = finish_rows(form, &sweep->finish, lane + side * LANES,
                                             rows + side * HALF_TILE, &places[side]);
            add_to_totals(form, places[side], total);
        }
        at.input.words += HALF_TILE * at.input.row_words;
    }
}

/* The first `rows` of a chain in the first `width` channels, which are whole tiles. */
INLINE void sweep_whole(Loop loop, Form form, const Sweep *given, ptrdiff_t chain, ptrdiff_t rows,
                        ptrdiff_t width) {
    /* Copies, which the compiler knows that no store can change. */
    const Convolution layer = *given->layer;
    Sweep sweep = *given;
    sweep.layer = &layer;
    for (ptrdiff_t index = 0; index < rows; index += TILE_ROWS) {
        const Position all = position_at(loop, form, &sweep, chain, index);
        ptrdiff_t lane = 0;
        do {
            if (is_pair(loop, &sweep, lane)) {
                run_pairs(loop, form, &sweep, lane, all);
                lane += LANES;
            } else {
                const Position one = at_lane(loop, form, &sweep, all, lane);
                run_tile((Shape){.loop = loop}, form, &sweep, lane, one);
            }
        } while ((lane += LANES) < width);
    }
}

/* ---- A tile that reaches past the last step or channel works on copies of what exists. ---- */

typedef float Spare[TILE_ROWS * LANES];

static void copy_to_spare(Spare spare, const void *from, ptrdiff_t spacing, ptrdiff_t rows,
                          ptrdiff_t width) {
    memset(spare, 0, sizeof(Spare));
    for (ptrdiff_t row = 0; row < rows; row++)
        floats_store(spare + row * LANES, load_part((const float *)from + row * spacing, 0, width));
}

SEPARATE void run_edge_tile(const Sweep *sweep, ptrdiff_t lane, Position at, ptrdiff_t rows) {
    const Place place = at.place;
    _Alignas(Floats) Spare source, spare;
    _Alignas(Floats) float unwanted_totals[LANES] = {0};
    if (!sweep->layer->is_present) {
        copy_to_spare(source, at.input.words, at.input.row_words, rows, place.width);
        at.input = (TileInput){.words = (const Word *)source, .row_words = LANES};
    }
    Form form = sweep->form;
    form.stored = AS_FLOATS;
    if (form.residual)
        copy_to_spare(spare, place.residual, place.residual_spacing, rows,
                      form.residual == ONE_CHANNEL ? 1 : place.width);
    at.place = (Place){place.kept, spare, (char *)spare, unwanted_totals, LANES, LANES, LANES};
    run_tile((Shape){sweep->layer->loop, .is_stub = rows <= STUB_ROWS}, form, sweep, lane, at);
    if (!sweep->form.finishes) return;
    Floats total = floats_splat(0);
    for (ptrdiff_t row = 0; row < rows >> sweep->form.halvings; row++) {
        const Floats values = floats_load(spare + row * LANES);
        write_row(place.output + row * place.spacing * value_bytes(sweep->form.stored), values,
                  place.width, sweep->form.stored);
        total += values;
    }
    if (sweep->form.adds_up)
        store_part(place.totals, 0, place.width, load_part(place.totals, 0, place.width) + total);
}

/* The rest of a chain of `rows`, once `sweep_whole` has done `whole_rows` of `whole_width`. */
static void sweep_edges(const Sweep *sweep, ptrdiff_t chain, ptrdiff_t rows, ptrdiff_t whole_rows,
                        ptrdiff_t whole_width) {
    const Loop loop = sweep->layer->loop;
    const ptrdiff_t first = whole_width < sweep->width ? 0 : whole_rows;
    for (ptrdiff_t index = first; index < rows; index += TILE_ROWS) {
        const Position all = position_at(loop, sweep->form, sweep, chain, index);
        for (ptrdiff_t lane = index < whole_rows ? whole_width : 0; lane < sweep->width;
             lane += LANES)
            run_edge_tile(sweep, lane, at_lane(loop, sweep->form, sweep, all, lane),
                          smaller(TILE_ROWS, rows - index));
    }
}
