/* Rows of a tile: one register of channels at each of several steps. */

/* A row of `width` lanes. Without masks it must be a whole register. */
INLINE Floats load_row(const float *from, ptrdiff_t width) {
    return HAS_MASKS ? floats_load_some(from, width) : floats_load(from);
}

INLINE void store_row(float *to, Floats values, ptrdiff_t width) {
    if (HAS_MASKS)
        floats_store_some(to, values, width);
    else
        floats_store(to, values);
}

/* The address of a row, for `row` counting up from 0. Every fourth row moves `*base` on to itself,
 * and the three between are reached from there. */
INLINE void *next_row(const void **base, ptrdiff_t spacing, int row) {
    ptrdiff_t bytes = (row ? (row - 1) % 4 + 1 : 0) * spacing * (ptrdiff_t)sizeof(Word);
    if (row > 1) HIDE(bytes);
    char *address = (char *)*base + bytes;
    if (row % 4 == 0) {
        HIDE(address);
        *base = address;
    }
    return address;
}

INLINE void load_tile(Floats rows[TILE_ROWS], const void *from, ptrdiff_t spacing,
                      ptrdiff_t width) {
    EACH(row, TILE_ROWS) rows[row] = load_row(next_row(&from, spacing, row), width);
}

INLINE void scale_rows(Floats rows[HALF_TILE], const float *scale, const float *shift) {
    const Floats factors = floats_load(scale);
    Floats shifts[HALF_TILE];
    EACH(row, HALF_TILE) shifts[row] = floats_load_addend(shift);
    EACH(row, HALF_TILE) rows[row] = floats_fma(rows[row], factors, shifts[row]);
}
