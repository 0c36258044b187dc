/* The kernels of edgediag_kernels.h for the Cortex-M4, M7 and M33, which have DSP instructions. */
#include "edgediag_assembly.h"

#ifdef EDGEDIAG_DSP

/* ---- Dense: two outputs at three steps ----
 *
 * The steps' inputs are first widened to pairs of half-words, side by side. A half-word of weights
 * is 256 times the first output's plus the second's. So the word as it is gives both outputs mixed,
 * and its low bytes then give the second alone. That is 17 instructions for 24 products.
 */

.macro widen_four
    ldr     r4, [r8], #4
    ldr     r5, [r9], #4
    ldr     r6, [r10], #4
    sxtb16  r1, r4
    sxtb16  r2, r5
    sxtb16  r3, r6
    sxtb16  r4, r4, ror #8
    sxtb16  r5, r5, ror #8
    sxtb16  r6, r6, ror #8
    stm     r11!, {r1-r6}
.endm

.macro multiply_two weights
    ldm     r11!, {r6-r8}
    smlad   r0, r6, \weights, r0
    smlad   r1, r7, \weights, r1
    smlad   r2, r8, \weights, r2
    sxtb16  \weights, \weights
    smlad   r3, r6, \weights, r3
    smlad   r4, r7, \weights, r4
    smlad   r5, r8, \weights, r5
.endm

.macro multiply_term
    .rept 4
    ldrd    r9, r10, [r12], #8
    multiply_two r9
    multiply_two r10
    .endr
.endm

/* On the stack: six zeros, and then these. */
    .equ SPANS, 24
    .equ STAGING, 32
    .equ SUMS, 36

function edgediag_multiply
    push    {r4-r11, lr}
    ldm     r1, {r8-r10}
    ldm     r0, {r1, r4-r6}             /* weights, spans, their spacing, tiles */
    add     r6, r2, r6, lsl #7          /* the end of the sums */
    push    {r2, r6}
    push    {r3}
    push    {r4, r5}
    mov     r11, r3
    ldrd    r7, r12, [r0, #DENSE_RUNS]  /* and terms */
1:  mov     lr, r12
2:  .rept 4
    widen_four
    .endr
    subs    lr, #1
    bne     2b
    ldr     r1, [r0, #DENSE_RUN_SPACING]
    sub     r1, r1, r12, lsl #4
    add     r8, r1
    add     r9, r1
    add     r10, r1
    subs    r7, #1
    bne     1b

    ldr     r12, [r0]
    movs    r6, #0
    .rept 3
    push    {r6, r7}
    .endr
3:  ldrd    r6, r7, [sp, #SPANS]
    ldm     r6, {r11, lr}
    add     r6, r7
    str     r6, [sp, #SPANS]
    ldr     r7, [sp, #STAGING]
    add     r11, r7
    ldm     sp, {r0-r5}
#if EDGEDIAG_IS_LARGE
    lsrs    lr, #1                      /* Two terms a turn. An odd one enters halfway. */
    bcc     4f
    add     lr, #1
    b       5f
4:  multiply_term
5:  multiply_term
#else
4:  multiply_term
#endif
    subs    lr, #1
    bne     4b
    subs    r0, r3
    subs    r1, r4
    subs    r2, r5
    asrs    r0, #8
    asrs    r1, #8
    asrs    r2, #8
    ldrd    r6, r7, [sp, #SUMS]
    stm     r6, {r0-r2}
    adds    r6, #SUM_BYTES
    stm     r6, {r3-r5}
    adds    r6, #SUM_BYTES
    str     r6, [sp, #SUMS]
    cmp     r6, r7
    bne     3b
    add     sp, #44
    pop     {r4-r11, pc}

/* ---- Depthwise ---- */

/* Runs `body` with r0, r1 and r2 at each channel's taps, samples and sums, and r4 as the rows. */
.macro each_channel body
    push    {r4-r11, lr}
    ldm     r0, {r0-r7}                 /* the job, up to its staging */
0:  push    {r0-r7}
    \body
    pop     {r0-r7}
    add     r0, r6
    add     r1, r5
    add     r2, #FILTER_BYTES
    subs    r3, #1
    bne     0b
    pop     {r4-r11, pc}
.endm

.macro three_taps oldest, middle, newest, sum
    ldrsb   \newest, [r1], #1
    mul     \sum, \oldest, r5
    mla     \sum, \middle, r6, \sum
    mla     \sum, \newest, r7, \sum
.endm

.macro filter_three
    ldrsb   r5, [r0]
    ldrsb   r6, [r0, #1]
    ldrsb   r7, [r0, #2]
    ldrsb   r8, [r1], #1
    ldrsb   r9, [r1], #1
1:  three_taps r8, r9, r10, r0
    three_taps r9, r10, r8, r3
    three_taps r10, r8, r9, r11
    stm     r2!, {r0, r3, r11}
    subs    r4, #3
    bgt     1b
.endm

#if EDGEDIAG_FILTERS_THREE
function edgediag_filter_three
    each_channel filter_three
#endif

/* A long filter has its samples and its 64 taps in pairs, 21 bits apart. One 64-bit product then holds
 * four small ones in three fields: the middle is a part of one sum, and each side of a neighbour. */

/* Four bytes as two pairs, with the second of each on top. Taps have the first on top. */
.macro pair_up bytes, lower, upper, swaps
    sxtb    \lower, \bytes, ror #(8 * \swaps)
    sxtb    \upper, \bytes, ror #(8 - 8 * \swaps)
    add     \lower, \lower, \upper, lsl #21
    sxtb    \upper, \bytes, ror #(16 + 8 * \swaps)
    sxtb    \bytes, \bytes, ror #(24 - 8 * \swaps)
    add     \upper, \upper, \bytes, lsl #21
.endm

/* `count` bytes from `from`, which is on a word, to r12. */
.macro pair_all from, count, swaps
1:  ldm     \from!, {r3, r5}
    pair_up r3, r8, r9, \swaps
    pair_up r5, r10, r11, \swaps
    stm     r12!, {r8-r11}
    subs    \count, #8
    bgt     1b
.endm

.macro four_taps first, second, third, fourth
    ldrd    \third, \fourth, [r12], #8
    ldrd    r10, r11, [lr], #8
    smlal   r0, r1, \first, r10
    smlal   r2, r3, \second, r10
    smlal   r4, r5, \third, r10
    smlal   r0, r1, \second, r11
    smlal   r2, r3, \third, r11
    smlal   r4, r5, \fourth, r11
.endm

/* The sum before the middle field's goes in `odd`, and the middle field in `low`. */
.macro take_apart odd, low, high, high_before
    ubfx    \odd, \low, #0, #21
    add     \odd, \odd, \high_before, asr #10
    lsr     \low, \low, #21
    bfi     \low, \high, #11, #10
    sub     \low, \low, #1 << 20
.endm

/* On the stack: what the three products start from, and then these. */
    .equ SAMPLE_PAIRS, 24
    .equ TAP_PAIRS, 28
    .equ NEXT_SUM, 32
    .equ HIGH_BEFORE, 36
    .equ SUMS_END, 40

.macro filter_long
    mov     r12, r7
    add     lr, r4, #66
    pair_all r0, r6, 1
    mov     r0, r12
    pair_all r1, lr, 0
    add     r4, r2, r4, lsl #2
    subs    r2, #4                      /* The first sum is that of step -1, for which there is room. */
    push    {r2, r3, r4}
    push    {r0, r7}
    /* Half of their range is added to the two lower fields, so that neither borrows. */
    mov     r0, #1 << 20
    ldr     r1, =(1 << 9) - (1 << 30)
    .rept 3
    push    {r0, r1}
    .endr
2:  ldm     sp, {r0-r5, r12, lr}
    add     r6, r12, #12
    str     r6, [sp, #SAMPLE_PAIRS]
    ldrd    r6, r7, [r12], #8
    .rept 8
    four_taps r6, r7, r8, r9
    four_taps r8, r9, r6, r7
    .endr
    add     r6, sp, #NEXT_SUM
    ldm     r6, {r6, r10, r11}
    take_apart r7, r0, r1, r10
    take_apart r8, r2, r3, r1
    take_apart r9, r4, r5, r3
    strd    r7, r0, [r6], #8
    strd    r8, r2, [r6], #8
    strd    r9, r4, [r6], #8
    strd    r6, r5, [sp, #NEXT_SUM]
    cmp     r6, r11
    blo     2b
    add     sp, #44
.endm

#if EDGEDIAG_FILTERS_LONG
function edgediag_filter_long
    each_channel filter_long
    .ltorg
#endif

/* ---- From sums to codes ----
 *
 * r0 sums   r1 output   r2 residual, or how far it lies from the output   r3 the output's spacing
 * r4 knee, or the residual's spacing   r5 gain   r6 bend, or the pool so far   r7 shift
 * r8 the residual's weight   r9 last knee   r10 rows left, above the last bend   r11 total
 */

.macro one_value to, sums, residual, last
    .if \sums == STRAIGHT_SUMS
    ldr     lr, [r0], #4
    mla     \to, lr, r5, r7
    .elseif \sums == BENT_SUMS
    ldr     lr, [r0], #4
    mla     \to, lr, r5, r7
    subs    lr, r4
    it      lt
    mlalt   \to, lr, r6, \to
    .endif
    .if \residual == RESIDUAL_LIKE_OUTPUT
    ldrsb   lr, [r1, r2]
    .elseif \residual == RESIDUAL_APART
    ldrsb   lr, [r2]
    add     r2, r4
    .endif
    .if \residual && \sums
    mla     \to, lr, r8, \to
    .elseif \residual
    mla     \to, lr, r8, r7
    .endif
    .if \last
    rsbs    lr, r9, \to, lsl #3
    it      mi
    smlawbmi \to, lr, r10, \to
    .endif
.endm

.macro one_row sums, residual, last, ending, pool, maximum
    one_value r12, \sums, \residual, \last
    .rept \pool - 1
    one_value r6, \sums, \residual, \last
    .if \maximum
    cmp     r6, r12
    it      gt
    movgt   r12, r6
    .else
    add     r12, r6
    .endif
    .endr
    .if \ending == ONLY_COUNTED
    add     r11, r11, r12, asr #16
    .else
    ssat    r12, #8, r12, asr #16
    .endif
    .if \ending == STORED_IN_A_ROW
    strb    r12, [r1], #1
    .elseif \ending != ONLY_COUNTED
    strb    r12, [r1]
    add     r1, r3
    .elseif \residual == RESIDUAL_LIKE_OUTPUT
    add     r1, r3
    .endif
    .if \ending == STORED_AND_COUNTED
    add     r11, r12
    .endif
.endm

.macro finish sums, residual, last, ending, pool, maximum
.ifdef edgediag_finish_\sums\residual\()1\ending\pool\maximum
    .if \last == LAST_MAY_WRAP          /* Here they are the same. */
    .global edgediag_finish_\sums\residual\()2\ending\pool\maximum
    .thumb_set edgediag_finish_\sums\residual\()2\ending\pool\maximum, edgediag_finish_\sums\residual\()1\ending\pool\maximum
    .exitm
    .endif
.endif
function edgediag_finish_\sums\residual\last\ending\pool\maximum
    push    {r0, r4-r11, lr}
    mov     lr, r0
1:  ldm     lr, {r0-r12}
    subs    r11, #1
    str     r11, [lr, #JOB_CHANNEL_COUNT]
    mla     r0, r12, r11, r0
    mla     r1, r5, r11, r1
    .if \residual
    mla     r2, r6, r11, r2
    ldr     r8, [r8, r11, lsl #2]
    mul     r12, r7, r8
    .endif
    .if \sums == BENT_SUMS
    add     r5, r11, r11, lsl #1
    add     r4, r4, r5, lsl #2
    ldm     r4, {r4, r6, r7}
    sxth    r5, r6
    asrs    r6, #16
    mla     r7, r4, r6, r7
    .elseif \sums
    add     r4, r4, r11, lsl #3
    ldrd    r5, r7, [r4]
    .else
    ldr     r7, [r4, r11, lsl #2]
    .endif
    .if \residual
    sub     r7, r12
    .endif
    .if \residual == RESIDUAL_LIKE_OUTPUT
    subs    r2, r1
    .elseif \residual == RESIDUAL_APART
    ldr     r4, [lr, #JOB_RESIDUAL_SPACING]
    .endif
    .if \ending == STORED_AND_COUNTED || \ending == ONLY_COUNTED
    ldr     r12, [lr, #JOB_TOTALS]
    ldr     r11, [r12, r11, lsl #2]
    .endif
    .if \pool == 1
    subs    r10, #5 << 16
    bmi     3f
2:  .rept 5
    one_row \sums, \residual, \last, \ending, 1, 0
    .endr
    subs    r10, #5 << 16
    bpl     2b
3:  adds    r10, #4 << 16
    bmi     5f
    .else
    sub     r10, #1 << 16
    .endif
4:  one_row \sums, \residual, \last, \ending, \pool, \maximum
    subs    r10, #1 << 16
    bpl     4b
5:  ldr     lr, [sp]
    ldr     r0, [lr, #JOB_CHANNEL_COUNT]
    .if \ending == STORED_AND_COUNTED || \ending == ONLY_COUNTED
    ldr     r12, [lr, #JOB_TOTALS]
    str     r11, [r12, r0, lsl #2]
    .endif
    cmp     r0, #0
    bne     1b
    pop     {r0, r4-r11, pc}
.endm

EDGEDIAG_EACH_FINISH(MAKE_FINISH)

#endif
