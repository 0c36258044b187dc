/* The vector layer for AVX2 with FMA. lanes.h says what each operation must do. */
#include <immintrin.h>

#include "block.h"

enum { LANES = 8, TILE_ROWS = 8, CODE_OFFSET = 0, ALIGNMENTS = 4 };
enum { HAS_MASKS = false, HAS_PAIRS = true, LIKES_LIGHT = true };
typedef float Floats __attribute__((vector_size(32)));
typedef __m256i Ints;
#include "lanes.h"
#include "x86.h"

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
INLINE Ints ints_round(Floats values) { return _mm256_cvtps_epi32(values); }
INLINE Ints ints_splat(Word word) { return _mm256_set1_epi32((int)word); }
INLINE Ints ints_dot(Ints sums, Ints codes, Ints weights) {
    /* The 16-bit pairs cannot saturate: 2 * 255 * WEIGHT_LIMIT is below 32768. */
    const Ints pairs = _mm256_maddubs_epi16(codes, weights);
    const Ints quads = _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    __asm__("vpaddd %1, %0, %0" : "+x"(sums) : "x"(quads));
    return sums;
}
INLINE Ints ints_dot_twice(Ints sums, const Ints codes[2], const Ints weights[2]) {
    const Ints fours = _mm256_add_epi16(_mm256_maddubs_epi16(codes[0], weights[0]),
                                        _mm256_maddubs_epi16(codes[1], weights[1]));
    const Ints eights = _mm256_madd_epi16(fours, _mm256_set1_epi16(1));
    __asm__("vpaddd %1, %0, %0" : "+x"(sums) : "x"(eights));
    return sums;
}
INLINE Ints ints_splat_two(const Word *words) {
    return _mm256_broadcastq_epi64(_mm_loadu_si64(words));
}
INLINE Ints add_neighbours(Ints low, Ints high) {
    return _mm256_permute4x64_epi64(_mm256_hadd_epi32(low, high), 0xd8);
}
INLINE Ints lower_halves(Ints low, Ints high) { return _mm256_permute2x128_si256(low, high, 0x20); }
INLINE Ints upper_halves(Ints low, Ints high) { return _mm256_permute2x128_si256(low, high, 0x31); }
INLINE Ints pack_bytes(const Ints words[CODES_A_WORD]) {
    return _mm256_packus_epi16(_mm256_packs_epi32(words[0], words[1]),
                               _mm256_packs_epi32(words[2], words[3]));
}
INLINE Ints by_register(Ints packed) {
    return _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}
INLINE Ints shuffle_bytes(Ints bytes, __m128i order) {
    return _mm256_shuffle_epi8(bytes, _mm256_broadcastsi128_si256(order));
}
INLINE void store_codes(uint8_t *to, ptrdiff_t spacing, const Floats values[CODES_A_WORD],
                        int count, ptrdiff_t width) {
    const Ints codes = codes_in_order(values);
    const __m128i halves[] = {_mm256_castsi256_si128(codes), _mm256_extracti128_si256(codes, 1)};
    EACH(row, count) memcpy(to + row * spacing, &(long long){halves[row / 2][row % 2]}, LANES);
}

#include "run.h"

const Path AVX2_PATH = {.name = "avx2", .arrange = arrange, VECTOR_PATH};
