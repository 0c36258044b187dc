/* The vector layer: what a path defines, and what the compiler's vector types give all alike.
 *
 * Before including this, a path defines the types Floats and Ints, and:
 *   LANES        32-bit lanes in a register
 *   TILE_ROWS    steps whose sums for one register of channels it can hold
 *   CODE_OFFSET  128 if its multiply wants signed codes
 *   ALIGNMENTS   2 if codes_two_on moves codes, so that taps need only two alignments; else 4
 *   HAS_MASKS    whether part of a register is loaded and stored as quickly as all of it
 *   HAS_PAIRS    whether a dense tile is quicker as two registers of half as many steps
 * A path that defines the macro HAS_HALVES also has add_narrow_terms, for NARROW_CODES.
 */
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define SEPARATE static __attribute__((noinline))
/* For a hot loop. qemu ends a basic block at a page, so without this the modelled cycles of the Arm
 * benchmark would move by 2% with every unrelated edit. */
#define ON_ITS_OWN_PAGE static __attribute__((noinline, aligned(4096)))

/* A loop that is written out in full, so that the arrays which it indexes can be registers. */
#define EACH(index, count) _Pragma("GCC unroll 32") for (int index = 0; index < (count); index++)

/* Gives a value a register of its own here. Without it GCC copies every sum in every iteration. */
#if defined(__aarch64__)
#define PIN(value) __asm__ volatile("" : "+w"(value))
#else
#define PIN(value) __asm__ volatile("" : "+v"(value))
#endif

/* Hides where an address came from, or the optimiser would keep one for every row of a tile. */
#define HIDE(address) __asm__("" : "+r"(address))

enum { PARTS = COLUMN / LANES };

/* What is not a product is done to half a tile at a time. That leaves registers to work in, and is
 * enough independent work to hide each instruction's latency even on an in-order core. */
enum { HALF_TILE = TILE_ROWS / 2 };

/* ---- Operations on one register ---- */

/* The first `count` lanes: 1 to LANES - 1, or with masks to LANES. The rest are not touched. */
INLINE Floats floats_load_some(const float *from, ptrdiff_t count);
INLINE void floats_store_some(float *to, Floats values, ptrdiff_t count);
INLINE Floats floats_splat(float value);
/* a * b + c, rounded once. */
INLINE Floats floats_fma(Floats a, Floats b, Floats c);
INLINE Floats floats_fma_by(Floats a, float b, Floats c);
/* Loads a `c` that many of those add. */
INLINE Floats floats_load_addend(const float *from);
/* These give `b` where `a` is NaN. */
INLINE Floats floats_max(Floats a, Floats b);
INLINE Floats floats_min(Floats a, Floats b);
/* The same for a `limit` that is not negative. The first keeps the NaN that arithmetic makes. */
INLINE Floats floats_at_least(Floats values, Floats limit);
INLINE Floats floats_at_most(Floats values, Floats limit);
/* To nearest, ties to even. */
INLINE Ints ints_round(Floats values);

/* ---- Codes, from four registers of values that are on their way ---- */

/* One register's bytes after another's, less CODE_OFFSET. */
INLINE Ints codes_in_order(const Floats values[CODES_A_WORD]);
/* The same as an operand of add_dots, in which each lane has a byte of each register. */
INLINE Ints codes_by_lane(const Floats values[CODES_A_WORD]);
/* From 0 to 255, as the first `count` of four rows of `width` bytes. */
INLINE void store_codes(uint8_t *to, ptrdiff_t spacing, const Floats values[CODES_A_WORD],
                        int count, ptrdiff_t width);
/* With two ALIGNMENTS, the operand that begins two steps into `codes`. With four, just `codes`. */
INLINE Ints codes_two_on(Ints codes, Ints next);

/* ---- The multiplies. Those on integers are exact. ---- */

/* Adds to each lane of up to HALF_TILE sums the products of its four codes and its four weights. */
INLINE void add_dots(Ints *sums, const Ints *codes, const Ints *weights, int count);

/* The weights of a dense term. In a pair, the second half of the sums are for the register whose
 * weights lie `apart` words on, at the same steps as the first half. */
typedef struct {
    const Word *words;
    bool is_pair;
    ptrdiff_t apart;
    bool is_light;
} Term;

/* One term of each dense loop. Rows of the input are 4, COLUMN and 1 words apart. */
INLINE void add_dense_codes(Ints sums[TILE_ROWS], const Word *input, Term term);
INLINE void add_dense_floats(Floats sums[TILE_ROWS], const float *input, Term term);
INLINE void add_dense_input(Floats sums[TILE_ROWS], const float *input, Term term);

/* ---- The same on every path ---- */

typedef int32_t Signed __attribute__((vector_size(sizeof(Ints))));
typedef uint32_t Unsigned __attribute__((vector_size(sizeof(Ints))));
typedef float InMemory __attribute__((vector_size(sizeof(Floats)), aligned(4), may_alias));

INLINE Floats floats_load(const void *from) { return *(const InMemory *)from; }
INLINE void floats_store(void *to, Floats values) { *(InMemory *)to = values; }
INLINE Ints ints_load(const void *from) { return (Ints)floats_load(from); }
INLINE void ints_store(void *to, Ints values) { floats_store(to, (Floats)values); }
INLINE Floats floats_of(Ints values) { return __builtin_convertvector((Signed)values, Floats); }

/* One register of a row that has only `width` channels. Lanes past them read as zero. */
INLINE Floats load_part(const float *row, int part, ptrdiff_t width) {
    const ptrdiff_t count = width - part * LANES;
    if (count >= LANES) return floats_load(row + part * LANES);
    return count > 0 ? floats_load_some(row + part * LANES, count) : floats_splat(0);
}

INLINE void store_part(float *row, int part, ptrdiff_t width, Floats values) {
    const ptrdiff_t count = width - part * LANES;
    if (count >= LANES)
        floats_store(row + part * LANES, values);
    else if (count > 0)
        floats_store_some(row + part * LANES, values, count);
}
