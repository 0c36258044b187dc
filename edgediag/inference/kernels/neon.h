/* What the two NEON vector layers share. lanes.h says what each operation must do. */
#include <arm_neon.h>

#include "block.h"

enum { LANES = 4, TILE_ROWS = 4, TILE_COLUMNS = 1, CODE_OFFSET = 128 };
typedef float32x4_t Floats;
typedef int32x4_t Ints;
#include "lanes.h"

INLINE Floats floats_load_some(const float *from, ptrdiff_t count) {
    return (Floats){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
INLINE void floats_store_some(float *to, Floats values, ptrdiff_t count) {
    to[0] = values[0];
    if (count > 1) to[1] = values[1];
    if (count > 2) to[2] = values[2];
}
INLINE Floats floats_splat(float value) { return vdupq_n_f32(value); }
INLINE Floats floats_fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
INLINE Floats floats_max(Floats a, Floats b) { return vmaxnmq_f32(a, b); }
INLINE Floats floats_min(Floats a, Floats b) { return vminnmq_f32(a, b); }
INLINE Floats floats_leaky(Floats values, Floats slope) {
    return vbslq_f32(vcltzq_f32(values), values * slope, values);
}
INLINE Ints ints_round(Floats values) { return vcvtnq_s32_f32(values); }
INLINE void store_low_bytes(Word *to, const Ints *parts) {
    const int16x8_t low = vuzp1q_s16((int16x8_t)parts[0], (int16x8_t)parts[1]);
    const int16x8_t high = vuzp1q_s16((int16x8_t)parts[2], (int16x8_t)parts[3]);
    vst1q_s8((int8_t *)to, vuzp1q_s8((int8x16_t)low, (int8x16_t)high));
}
