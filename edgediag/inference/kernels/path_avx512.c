/* The vector layer for AVX-512 with VNNI. lanes.h says what each operation must do. */
#include <immintrin.h>

#include "block.h"

enum { LANES = 16, TILE_ROWS = 16, CODE_OFFSET = 0, ALIGNMENTS = 4 };
enum { HAS_MASKS = true, HAS_PAIRS = true, LIKES_LIGHT = false };
typedef float Floats __attribute__((vector_size(64)));
typedef __m512i Ints;
#include "lanes.h"
#include "x86.h"

INLINE __mmask16 first_lanes(ptrdiff_t count) { return (__mmask16)((1u << count) - 1); }

INLINE Floats floats_load_some(const float *from, ptrdiff_t count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
INLINE void floats_store_some(float *to, Floats values, ptrdiff_t count) {
    _mm512_mask_storeu_ps(to, first_lanes(count), values);
}
INLINE Floats floats_splat(float value) { return _mm512_set1_ps(value); }
INLINE Floats floats_fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE Floats floats_max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
INLINE Floats floats_min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
INLINE Ints ints_round(Floats values) { return _mm512_cvtps_epi32(values); }
INLINE Ints ints_splat(Word word) { return _mm512_set1_epi32((int)word); }
INLINE Ints ints_dot(Ints sums, Ints codes, Ints weights) {
    /* With the intrinsic, GCC 12 copies every sum to another register and back. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(weights));
    return sums;
}
INLINE Ints ints_dot_twice(Ints sums, const Ints codes[2], const Ints weights[2]) {
    return ints_dot(ints_dot(sums, codes[0], weights[0]), codes[1], weights[1]);
}
INLINE Ints ints_splat_two(const Word *words) {
    return _mm512_broadcastq_epi64(_mm_loadu_si64(words));
}
INLINE Ints add_neighbours(Ints low, Ints high) {
    const Signed even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_add_epi32(_mm512_permutex2var_epi32(low, (Ints)even, high),
                            _mm512_permutex2var_epi32(low, (Ints)(even + 1), high));
}
INLINE Ints lower_halves(Ints low, Ints high) { return _mm512_shuffle_i64x2(low, high, 0x44); }
INLINE Ints upper_halves(Ints low, Ints high) { return _mm512_shuffle_i64x2(low, high, 0xee); }
INLINE Ints pack_bytes(const Ints words[CODES_A_WORD]) {
    return _mm512_packus_epi16(_mm512_packs_epi32(words[0], words[1]),
                               _mm512_packs_epi32(words[2], words[3]));
}
INLINE Ints by_register(Ints packed) {
    return _mm512_permutexvar_epi32(
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), packed);
}
INLINE Ints shuffle_bytes(Ints bytes, __m128i order) {
    return _mm512_shuffle_epi8(bytes, _mm512_broadcast_i32x4(order));
}
INLINE void store_codes(uint8_t *to, ptrdiff_t spacing, const Floats values[CODES_A_WORD],
                        int count, ptrdiff_t width) {
    const Ints codes = codes_in_order(values);
    const __m128i rows[] = {_mm512_castsi512_si128(codes), _mm512_extracti32x4_epi32(codes, 1),
                            _mm512_extracti32x4_epi32(codes, 2),
                            _mm512_extracti32x4_epi32(codes, 3)};
    EACH(row, count) _mm_mask_storeu_epi8(to + row * spacing, first_lanes(width), rows[row]);
}

#include "run.h"

const Path AVX512_PATH = {.name = "avx512-vnni", .arrange = arrange, VECTOR_PATH};
