/* Sweeps in straight code, for the forms that LMAFCNN and LiMS-MFormer spend their time in.
 *
 * Their convolutions are so small that finishing a tile costs about as much as making it. Any other
 * form, and every tile at an edge, goes through the same functions with the form as a variable.
 */

#define FUSION .first = LEAKY, .scales = true, .residual = OWN_CHANNELS, .last = LEAKY
#define LAST_FUSION FUSION, .has_final = true, .adds_up = true, .stored = NOT_STORED
#define GHOST .first = RECTIFIED, .scales = true, .kept = KEPT_SCALED
#define SHORTCUT .scales = true, .last = RECTIFIED, .adds_up = true
#define FORMS(X)                                                                     \
    X(stem, DENSE_CODES, .first = LEAKY, .scales = true, .adds_up = true)            \
    X(fusion_dense, DENSE_CODES, FUSION, .kept = KEPT_UNSCALED, .adds_up = true)     \
    X(fusion_depthwise, SLIDING_CODES, FUSION, .adds_up = true)                      \
    X(last_fusion_dense, DENSE_CODES, LAST_FUSION, .kept = KEPT_UNSCALED)            \
    X(last_fusion_depthwise, SLIDING_CODES, LAST_FUSION)                             \
    X(ghost_stem, DENSE_FEW_INPUTS, GHOST, .stored = AS_CODES)                       \
    X(ghost_dense, DENSE_CODES, GHOST, .stored = AS_CODES)                           \
    WITH_HALVES(X(narrow_ghost_dense, NARROW_CODES, GHOST, .stored = AS_CODES))      \
    X(ghost_depthwise, THREE_FLOATS, .stored = AS_CODES)                             \
    X(first_shortcut, DENSE_CODES, SHORTCUT, .residual = ONE_CHANNEL, .halvings = 2) \
    X(shortcut, DENSE_CODES, SHORTCUT, .residual = OWN_CHANNELS, .halvings = 1)      \
    X(last_shortcut, DENSE_CODES, SHORTCUT, .residual = OWN_CHANNELS, .halvings = 1, \
      .stored = NOT_STORED)                                                          \
    /* With floats between all blocks: in FP32, and in files of formats 1 and 2. */  \
    X(float_stem, DENSE_FEW_INPUTS, .first = LEAKY, .adds_up = true)                 \
    X(stored_fusion_dense, DENSE_CODES, FUSION, .kept = KEPT_UNSCALED)               \
    X(stored_fusion_depthwise, SLIDING_CODES, FUSION)                                \
    X(activation, NO_CONVOLUTION, .scales = true, .last = LEAKY, .adds_up = true)    \
    X(projection, DENSE_FEW_INPUTS, .first = LINEAR)                                 \
    X(float_ghost_stem, DENSE_FEW_INPUTS, .first = RECTIFIED, .kept = KEPT_SCALED)   \
    X(float_ghost_dense, DENSE_CODES, GHOST)                                         \
    WITH_HALVES(X(float_narrow_ghost_dense, NARROW_CODES, GHOST))                    \
    X(float_ghost_depthwise, THREE_FLOATS, .first = RECTIFIED)                       \
    X(shortcut_by_4, DENSE_CODES, SHORTCUT, .residual = OWN_CHANNELS, .halvings = 2)

typedef void WholeSweep(const Sweep *sweep, ptrdiff_t chain, ptrdiff_t rows, ptrdiff_t width);

#define DEFINE(name, loop, ...)                                                              \
    ON_ITS_OWN_PAGE void sweep_##name(const Sweep *sweep, ptrdiff_t chain, ptrdiff_t rows,   \
                                      ptrdiff_t width) {                                     \
        sweep_whole(loop, (Form){.finishes = true, __VA_ARGS__}, sweep, chain, rows, width); \
    }
FORMS(DEFINE)

static void sweep_any_form(const Sweep *sweep, ptrdiff_t chain, ptrdiff_t rows, ptrdiff_t width) {
    sweep_whole(sweep->layer->loop, sweep->form, sweep, chain, rows, width);
}

static WholeSweep *code_for(Loop loop, Form form) {
#define LIST(name, loop, ...) {loop, {.finishes = true, __VA_ARGS__}, sweep_##name},
    static const struct {
        Loop loop;
        Form form;
        WholeSweep *code;
    } known[] = {FORMS(LIST)};
    for (size_t index = 0; index < sizeof known / sizeof *known; index++)
        if (known[index].loop == loop && !memcmp(&known[index].form, &form, sizeof form))
            return known[index].code;
    return sweep_any_form;
}

static void run_sweep(const Sweep *sweep) {
    WholeSweep *const code = code_for(sweep->layer->loop, sweep->form);
    const ptrdiff_t chains = chains_of(sweep->layer->loop, sweep->layer);
    const ptrdiff_t whole_width = HAS_MASKS ? sweep->width : sweep->width / LANES * LANES;
    for (ptrdiff_t chain = 0; chain < chains; chain++) {
        const ptrdiff_t rows = divide_up(sweep->steps - chain, chains);
        const ptrdiff_t whole_rows = rows / TILE_ROWS * TILE_ROWS;
        if (whole_rows && whole_width) code(sweep, chain, whole_rows, whole_width);
        sweep_edges(sweep, chain, rows, whole_rows, whole_width);
    }
}
