/* The kernels of edgediag_kernels.h for cores with Helium, such as the Cortex-M55 and M85. */
#include "edgediag_assembly.h"

#ifdef EDGEDIAG_HELIUM

/* ---- Dense: four outputs at two steps ----
 *
 * One instruction adds 16 products to an even register, so all eight of those hold sums.
 * r1 and r3 are the two steps' inputs, and r5 is the weights.
 */

.macro one_output is_first, upper_sum, lower_sum, upper, lower
    vldrb.8 q2, [r5], #16
    .if \is_first
    vmlav.s8 \upper_sum, \upper, q2
    vmlav.s8 \lower_sum, \lower, q2
    .else
    vmlava.s8 \upper_sum, \upper, q2
    vmlava.s8 \lower_sum, \lower, q2
    .endif
.endm

.macro one_term is_first, upper, lower
    one_output \is_first, r0, r2, \upper, \lower
    one_output \is_first, r4, r6, \upper, \lower
    one_output \is_first, r8, r10, \upper, \lower
    one_output \is_first, r12, lr, \upper, \lower
.endm

.macro store_sums to
    strd    r4, r6, [\to, #SUM_BYTES]
    strd    r8, r10, [\to, #2 * SUM_BYTES]
    strd    r12, lr, [\to, #3 * SUM_BYTES]
    strd    r0, r2, [\to], #4 * SUM_BYTES
.endm

/* Of up to eight terms. The first five registers of the inputs are loaded only once. */
.macro one_run terms
    push    {r4-r10, lr}
    vpush   {d8-d15}
    mov     r7, r2
    ldr     r5, [r0]
    ldr     r9, [r0, #DENSE_TILES]
    ldrd    r1, r3, [r1]
    vldrb.8 q3, [r1]
    vldrb.8 q4, [r3]
    .if \terms > 1
    vldrb.8 q5, [r1, #16]
    vldrb.8 q6, [r3, #16]
    .endif
    .if \terms > 2
    vldrb.8 q7, [r1, #32]
    .endif
1:  one_term 1, q3, q4
    .if \terms > 1
    one_term 0, q5, q6
    .endif
    .if \terms > 2
    vldrb.8 q1, [r3, #32]
    one_term 0, q7, q1
    .endif
    .irp term, 3, 4, 5, 6, 7
    .if \terms > \term
    vldrb.8 q0, [r1, #16 * \term]
    vldrb.8 q1, [r3, #16 * \term]
    one_term 0, q0, q1
    .endif
    .endr
    store_sums r7
    subs    r9, #1
    bne     1b
    vpop    {d8-d15}
    pop     {r4-r10, pc}
.endm

/* On the stack: eight zeros, and then these. */
    .equ SPANS, 32
    .equ INPUTS, 40
    .equ SUMS, 48

.macro several_runs terms
    push    {r4-r11, lr}
    ldm     r0, {r5-r8}                 /* weights, spans, their spacing, tiles */
    add     r8, r2, r8, lsl #8          /* the end of the sums */
    push    {r2, r8}
    ldrd    r10, r11, [r1]
    push    {r6, r7, r10, r11}
    ldr     r9, [r0, #DENSE_RUN_SPACING]
    sub     r9, #16 * \terms
    vmov.i32 q0, #0
    vpush   {d0, d1}
    vpush   {d0, d1}
1:  ldrd    r0, r2, [sp, #SPANS]
    ldrd    r4, r7, [r0]
    add     r0, r2
    str     r0, [sp, #SPANS]
    ldrd    r1, r3, [sp, #INPUTS]
    add     r1, r4
    add     r3, r4
    ldm     sp, {r0, r2, r4, r6, r8, r10, r12, lr}
2:  .rept \terms
    vldrb.8 q0, [r1], #16
    vldrb.8 q1, [r3], #16
    one_term 0, q0, q1
    .endr
    add     r1, r9
    add     r3, r9
    subs    r7, #1
    bne     2b
    ldrd    r1, r3, [sp, #SUMS]
    store_sums r1
    str     r1, [sp, #SUMS]
    cmp     r1, r3
    bne     1b
    add     sp, #56
    pop     {r4-r11, pc}
.endm

.macro multiply terms, has_runs
function edgediag_multiply_\terms\()_\has_runs
    .if \has_runs
    several_runs \terms
    .else
    one_run \terms
    .endif
.endm

#define MAKE_MULTIPLY(terms, has_runs) multiply terms, has_runs;
EDGEDIAG_EACH_MULTIPLY(MAKE_MULTIPLY)

/* ---- Filling and moving ---- */

.macro each_row name, moves
function \name
    push    {r4-r6, lr}
    ldr     r4, [sp, #16]               /* the spacing */
    vdup.8  q0, r1
1:  mov     r5, r0
    .if \moves
    mov     r6, r1
    add     r1, r4
    .endif
    dlstp.8 lr, r2
2:  .if \moves
    vldrb.8 q0, [r6], #16
    .endif
    vstrb.8 q0, [r5], #16
    letp    lr, 2b
    add     r0, r4
    subs    r3, #1
    bne     1b
    pop     {r4-r6, pc}
.endm

    each_row edgediag_fill_rows, 0
#if EDGEDIAG_MOVES
    each_row edgediag_move_rows, 1
#endif

/* ---- Depthwise ---- */

#if EDGEDIAG_FILTERS_THREE
function edgediag_filter_three
    push    {r4-r11, lr}
    ldm     r0, {r0-r6}                 /* taps, samples, sums, channels, rows, two spacings */
1:  ldrsb   r7, [r0]
    ldrsb   r8, [r0, #1]
    ldrsb   r9, [r0, #2]
    mov     r10, r2
    mov     r12, r1
    dlstp.32 lr, r4
2:  vldrb.s32 q2, [r1, #2]
    vldrb.s32 q1, [r1, #1]
    vldrb.s32 q0, [r1], #4
    vmul.i32 q0, q0, r7
    vmla.s32 q0, q1, r8
    vmla.s32 q0, q2, r9
    vstrw.32 q0, [r10], #16
    letp    lr, 2b
    add     r0, r6
    add     r1, r12, r5
    add     r2, #FILTER_BYTES
    subs    r3, #1
    bne     1b
    pop     {r4-r11, pc}
#endif

#if EDGEDIAG_FILTERS_LONG
/* With 64 taps in q4 to q7, the sums at four steps 16 apart share seven loads. */
.macro four_sums at, first, second, third, fourth
    vldrb.8 q0, [r1, #\at]
    vmlav.s8 \first, q0, q4
    vldrb.8 q0, [r1, #\at + 16]
    vmlava.s8 \first, q0, q5
    vmlav.s8 \second, q0, q4
    vldrb.8 q0, [r1, #\at + 32]
    vmlava.s8 \first, q0, q6
    vmlava.s8 \second, q0, q5
    vmlav.s8 \third, q0, q4
    vldrb.8 q0, [r1, #\at + 48]
    vmlava.s8 \first, q0, q7
    vmlava.s8 \second, q0, q6
    vmlava.s8 \third, q0, q5
    .ifnb \fourth
    vmlav.s8 \fourth, q0, q4
    .endif
    vldrb.8 q0, [r1, #\at + 64]
    vmlava.s8 \second, q0, q7
    vmlava.s8 \third, q0, q6
    .ifnb \fourth
    vmlava.s8 \fourth, q0, q5
    .endif
    vldrb.8 q0, [r1, #\at + 80]
    vmlava.s8 \third, q0, q7
    .ifnb \fourth
    vmlava.s8 \fourth, q0, q6
    vldrb.8 q0, [r1, #\at + 96]
    vmlava.s8 \fourth, q0, q7
    .endif
.endm

/* Those of four steps on end, with or without the ones 48 steps later. */
.macro sums_of_four_steps fourth, next_fourth
    .irp at, 0, 2
    four_sums \at, r0, r4, r8, \fourth
    four_sums (\at + 1), r2, r6, r10, \next_fourth
    strd    r0, r2, [r9, #4 * \at]
    strd    r4, r6, [r9, #4 * \at + 64]
    strd    r8, r10, [r9, #4 * \at + 128]
    .ifnb \fourth
    strd    r12, lr, [r9, #4 * \at + 192]
    .endif
    .endr
    adds    r1, #4
    add     r9, #16
.endm

function edgediag_filter_long
    push    {r4-r11, lr}
    vpush   {d8-d15}
    ldm     r0, {r0-r5}                 /* taps, samples, sums, channels, rows, spacing */
    mov     r7, r0
    mov     r9, r2
    mov     r11, r3
    subs    r5, #16
    subs    r4, #64
    push    {r4}
1:  .irp taps, q4, q5, q6, q7
    vldrb.8 \taps, [r7], #16
    .endr
    add     r3, r1, #16
2:  sums_of_four_steps r12, lr
    ldr     r0, [sp]
    add     r0, r3
    cmp     r1, r0
    blo     2b
    cmp     r1, r3
    beq     4f
3:  sums_of_four_steps
    cmp     r1, r3
    bne     3b
4:  add     r1, r5
    add     r9, #FILTER_BYTES - 64
    subs    r11, #1
    bne     1b
    add     sp, #4
    vpop    {d8-d15}
    pop     {r4-r11, pc}
#endif

/* ---- From sums to codes, four steps at a time ----
 *
 * r0 sums   r1 output   r2 residual   r3 four rows of the output   r4 total   r5 residual's weight
 * r6 last knee   r7 bend, or the residual's spacing   r8 shift   r9 last bend   r10 channels' words
 * r11 the channel, counting down   r12 the job
 * q0, q1 offsets of the output and the residual   q2 knee, or offsets of the sums   q3 gain
 */

.macro one_value to, sums, residual, last, pool
    .if \sums && \pool > 1
    vldrw.32 \to, [r0, q2, uxtw #2]
    adds    r0, #4
    .elseif \sums
    vldrw.32 \to, [r0], #16
    .endif
    .if \sums == BENT_SUMS
    vmin.s32 q6, \to, q2
    .endif
    .if \sums
    vmlas.s32 \to, q3, r8
    .endif
    .if \sums == BENT_SUMS
    vmla.s32 \to, q6, r7
    .endif
    .if \residual && \sums
    load_residual q6, \residual
    vmla.s32 \to, q6, r5
    .elseif \residual
    load_residual \to, \residual
    vmlas.s32 \to, q3, r8
    .endif
    .if \last
    vshl.i32 q6, \to, #3
    vsub.i32 q6, q6, r6
    vmin.s32 q6, q6, q4
    .endif
    .if \last == LAST_MAY_WRAP
    vqdmulh.s32 q6, q6, r9
    vadd.i32 \to, \to, q6
    .elseif \last
    vqdmlah.s32 \to, q6, r9
    .endif
.endm

.macro load_residual to, residual
    vldrb.s32 \to, [r2, q1]
    .if \residual == RESIDUAL_APART
    add     r2, r7
    .endif
.endm

.macro finish sums, residual, last, ending, pool, maximum
function edgediag_finish_\sums\residual\last\ending\pool\maximum
    push    {r4-r11, lr}
    vpush   {d8-d15}
    mov     r12, r0
    ldr     r11, [r12, #JOB_CHANNEL_COUNT]
    ldrd    r3, r10, [r12, #JOB_SPACING] /* and channels */
    movs    r0, #4 * (\sums + 1)
    mla     r10, r0, r11, r10
    sub     r11, #1
    movs    r0, #0
    vidup.u32 q2, r0, #1
    vmul.i32 q0, q2, r3
    lsls    r3, #2
    .if \pool > 1
    vshl.i32 q2, q2, #\pool / 2
    .endif
    .if \residual == RESIDUAL_APART
    ldr     r7, [r12, #JOB_RESIDUAL_SPACING]
    vmul.i32 q1, q2, r7
    .endif
    .if \last
    vmov.i32 q4, #0
    ldr     r6, [r12, #JOB_LAST_KNEE]
    ldrsh   r9, [r12, #JOB_LAST_BEND]
    lsl     r9, #15
    .endif
    /* What every channel starts from goes on the stack, where one instruction fetches it. */
    ldm     r12, {r0-r2}
    ldrd    r7, r4, [r12, #JOB_SUM_CHANNEL_SPACING] /* and totals */
    ldrd    r8, r5, [r12, #JOB_RESIDUAL_ZERO]       /* and weights */
    .if !\residual
    ldr     r5, [r12, #JOB_OUTPUT_CHANNEL_SPACING]
    .endif
    ldrh    lr, [r12, #JOB_ROWS]
    push    {r0-r2, r4, r5, r7, r8, lr}

1:  ldm     sp, {r0-r2, r4, r5, r7, r8, lr}
    .if \sums
    mla     r0, r7, r11, r0
    .endif
    .if \ending == STORED_AND_COUNTED || \ending == ONLY_COUNTED
    ldr     r4, [r4, r11, lsl #2]
    .endif
    .if \residual
    ldr     r5, [r5, r11, lsl #2]
    ldr     r7, [r10, #-4]
    mls     r8, r5, r8, r7
    .else
    mla     r1, r5, r11, r1
    ldr     r8, [r10, #-4]
    .endif
    .if \sums == BENT_SUMS
    ldr     r7, [r10, #-12]!
    vdup.32 q2, r7
    ldrsh   r7, [r10, #4]
    vdup.32 q3, r7
    ldrsh   r7, [r10, #6]
    .elseif \sums
    ldr     r7, [r10, #-8]!
    vdup.32 q3, r7
    .else
    sub     r10, #4
    vdup.32 q3, r5
    .endif
    .if \residual == RESIDUAL_APART
    ldr     r7, [r12, #JOB_RESIDUAL_CHANNEL_SPACING]
    mla     r2, r7, r11, r2
    ldr     r7, [r12, #JOB_RESIDUAL_SPACING]
    add     r1, r11
    .elseif \residual
    vadd.i32 q1, q0, r11
    .endif
    dlstp.32 lr, lr
2:  one_value q5, \sums, \residual, \last, \pool
    .rept \pool - 1
    one_value q7, \sums, \residual, \last, \pool
    .if \maximum
    vmax.s32 q5, q5, q7
    .else
    vadd.i32 q5, q5, q7
    .endif
    .endr
    .if \ending == ONLY_COUNTED
    vshr.s32 q5, q5, #16
    .else
    vqshl.s32 q5, q5, #8
    vshr.s32 q5, q5, #24
    .endif
    .if \ending == STORED_AND_COUNTED || \ending == ONLY_COUNTED
    vaddva.s32 r4, q5
    .endif
    .if \ending == STORED_IN_A_ROW
    vstrb.32 q5, [r1], #4
    .elseif \ending != ONLY_COUNTED && \residual == RESIDUAL_LIKE_OUTPUT
    vstrb.32 q5, [r1, q1]
    .elseif \ending != ONLY_COUNTED
    vstrb.32 q5, [r1, q0]
    add     r1, r3
    .endif
    .if \sums && \pool > 1
    adds    r0, #12 * \pool
    .endif
    .if \residual == RESIDUAL_APART
    add     r2, r2, r7, lsl #(\pool / 2)
    add     r2, r2, r7, lsl #(\pool / 2 + 1)
    .elseif \residual
    vadd.i32 q1, q1, r3
    .endif
    letp    lr, 2b
    .if \ending == STORED_AND_COUNTED || \ending == ONLY_COUNTED
    ldr     r7, [r12, #JOB_TOTALS]
    str     r4, [r7, r11, lsl #2]
    .endif
    subs    r11, #1
    bpl     1b
    add     sp, #32
    vpop    {d8-d15}
    pop     {r4-r11, pc}
.endm

EDGEDIAG_EACH_FINISH(MAKE_FINISH)

#endif
