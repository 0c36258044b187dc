/* The vector layer for NEON without dot products: Cortex-A53, A57 and A72.
 *
 * An operand keeps the first two bytes of each word in its low half and the other two in its high
 * half. Two widening multiplies and one pairwise add then make sixteen products.
 */
#define PATH NEON_PATH
#define PATH_NAME "neon"
#include "neon.h"

INLINE Ints operand_of(Ints words) {
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (Ints)vqtbl1q_u8((uint8x16_t)words, order);
}
INLINE Ints operand_splat(const Word *word) { return operand_of(vdupq_n_s32((int32_t)*word)); }
INLINE Ints ints_dot(Ints sums, Ints codes, Ints weights) {
    const int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)codes), vget_low_s8((int8x16_t)weights));
    return vpadalq_s16(sums, vmlal_high_s8(low, (int8x16_t)codes, (int8x16_t)weights));
}

#include "run.h"
