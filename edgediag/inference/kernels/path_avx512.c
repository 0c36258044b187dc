/* The vector layer for AVX-512 with VNNI. lanes.h says what each operation must do. */
#include <immintrin.h>

#include "block.h"

#define PATH AVX512_PATH
#define PATH_NAME "avx512-vnni"
enum { LANES = 16, TILE_ROWS = 16, TILE_COLUMNS = 2, CODE_OFFSET = 0 };
typedef float Floats __attribute__((vector_size(64)));
typedef __m512i Ints;
#include "lanes.h"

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
INLINE Floats floats_leaky(Floats values, Floats slope) {
    const __mmask16 negative = _mm512_cmp_ps_mask(values, _mm512_setzero_ps(), _CMP_LT_OQ);
    return _mm512_mask_mul_ps(values, negative, values, slope);
}
INLINE Ints ints_round(Floats values) { return _mm512_cvtps_epi32(values); }
INLINE Ints operand_of(Ints words) { return words; }
INLINE Ints operand_splat(const Word *word) { return _mm512_set1_epi32((int)*word); }
INLINE Ints ints_dot(Ints sums, Ints codes, Ints weights) {
    /* With the intrinsic, GCC 12 copies every sum to another register and back. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(weights));
    return sums;
}
INLINE void store_low_bytes(Word *to, const Ints *parts) {
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8(parts[0]));
}

#include "run.h"
