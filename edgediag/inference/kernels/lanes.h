/* The thin vector layer: what a path defines, and what the compiler's vector types give all alike.
 *
 * Before including this, a path defines the types Floats and Ints, and:
 *   LANES         32-bit lanes in a register
 *   TILE_ROWS     steps whose sums for one column fit in its registers
 *   TILE_COLUMNS  2 if it pays to share a dense input between two columns of half as many rows
 *   CODE_OFFSET   128 if its multiply wants signed codes
 */
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define SEPARATE static __attribute__((noinline))
#define UNROLLED _Pragma("GCC unroll 32")

/* Gives a value a register of its own here. Without it GCC copies every sum in every iteration. */
#if defined(__aarch64__)
#define PIN(value) __asm__ volatile("" : "+w"(value))
#else
#define PIN(value) __asm__ volatile("" : "+v"(value))
#endif

enum { PARTS = COLUMN / LANES };
#define EACH_PART() \
    UNROLLED        \
    for (int part = 0; part < PARTS; part++)

/* The first `count` lanes, of 1 to LANES - 1. Memory past them is not touched. */
INLINE Floats floats_load_some(const float *from, ptrdiff_t count);
INLINE void floats_store_some(float *to, Floats values, ptrdiff_t count);
INLINE Floats floats_splat(float value);
/* a * b + c, rounded once. */
INLINE Floats floats_fma(Floats a, Floats b, Floats c);
/* These give `b` where `a` is NaN. */
INLINE Floats floats_max(Floats a, Floats b);
INLINE Floats floats_min(Floats a, Floats b);
INLINE Floats floats_leaky(Floats values, Floats slope);
/* To nearest, ties to even. */
INLINE Ints ints_round(Floats values);
/* Words of four bytes, or one word in every lane, in the order that ints_dot wants. */
INLINE Ints operand_of(Ints words);
INLINE Ints operand_splat(const Word *word);
/* Adds to each lane the four products of its word of codes and its word of weights, exactly. */
INLINE Ints ints_dot(Ints sums, Ints codes, Ints weights);
/* A column's codes, in PARTS registers, as COLUMN bytes. */
INLINE void store_low_bytes(Word *to, const Ints *parts);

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

/* Values already in units of codes, rounded and held to the 256 that there are. */
INLINE Ints codes_of(Floats values) {
    const Floats held = floats_min(floats_max(values, floats_splat(0)), floats_splat(255));
    return (Ints)((Signed)ints_round(held) - CODE_OFFSET);
}

/* Up to COLUMN channels of a tensor, through time. */
typedef struct {
    const float *rows;
    ptrdiff_t spacing, width;
} Column;
