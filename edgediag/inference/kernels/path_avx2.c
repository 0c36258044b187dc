/* The vector layer for AVX2 with FMA. lanes.h says what each operation must do. */
#include <immintrin.h>

#include "block.h"

#define PATH AVX2_PATH
#define PATH_NAME "avx2"
enum { LANES = 8, TILE_ROWS = 4, TILE_COLUMNS = 1, CODE_OFFSET = 0 };
typedef float Floats __attribute__((vector_size(32)));
typedef __m256i Ints;
#include "lanes.h"

INLINE Ints first_lanes(ptrdiff_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE Floats floats_load_some(const float *from, ptrdiff_t count) {
    return _mm256_maskload_ps(from, first_lanes(count));
}
INLINE void floats_store_some(float *to, Floats values, ptrdiff_t count) {
    _mm256_maskstore_ps(to, first_lanes(count), values);
}
INLINE Floats floats_splat(float value) { return _mm256_set1_ps(value); }
INLINE Floats floats_fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE Floats floats_max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
INLINE Floats floats_min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
INLINE Floats floats_leaky(Floats values, Floats slope) {
    return _mm256_blendv_ps(values, values * slope, values);
}
INLINE Ints ints_round(Floats values) { return _mm256_cvtps_epi32(values); }
INLINE Ints operand_of(Ints words) { return words; }
INLINE Ints operand_splat(const Word *word) { return _mm256_set1_epi32((int)*word); }
INLINE Ints ints_dot(Ints sums, Ints codes, Ints weights) {
    /* The 16-bit pairs cannot saturate: 2 * 255 * WEIGHT_LIMIT is below 32768. */
    const Ints pairs = _mm256_maddubs_epi16(codes, weights);
    const Ints quads = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    __asm__("vpaddd %1, %0, %0" : "+x"(sums) : "x"(quads));
    return sums;
}
INLINE void store_low_bytes(Word *to, const Ints *parts) {
    /* Packing works within each 128-bit half, so the words come out interleaved. */
    const Ints shorts = _mm256_packs_epi32(parts[0], parts[1]);
    const Ints bytes = _mm256_permutevar8x32_epi32(_mm256_packus_epi16(shorts, shorts),
                                                   _mm256_setr_epi32(0, 4, 1, 5, 0, 0, 0, 0));
    _mm_storeu_si128((__m128i *)to, _mm256_castsi256_si128(bytes));
}

#include "run.h"
