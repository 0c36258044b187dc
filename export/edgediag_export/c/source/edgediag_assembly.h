/* What the two assembly files share. */
/* clang-format off */
#include "edgediag_path.h"

#if defined(__ELF__) && defined(__linux__)
    .section .note.GNU-stack, "", %progbits
#endif

#ifdef EDGEDIAG_TUNED
    .syntax unified
    .thumb

/* Offsets in the structures of edgediag_kernels.h. */
    .equ DENSE_TILES, 12
    .equ DENSE_RUNS, 16
    .equ DENSE_RUN_SPACING, 24
    .equ JOB_SPACING, 12
    .equ JOB_OUTPUT_CHANNEL_SPACING, 20
    .equ JOB_RESIDUAL_CHANNEL_SPACING, 24
    .equ JOB_RESIDUAL_ZERO, 28
    .equ JOB_LAST_KNEE, 36
    .equ JOB_LAST_BEND, 40
    .equ JOB_ROWS, 42
    .equ JOB_CHANNEL_COUNT, 44
    .equ JOB_SUM_CHANNEL_SPACING, 48
    .equ JOB_TOTALS, 52
    .equ JOB_RESIDUAL_SPACING, 56
/* From one channel's dense sums to the next's. */
    .equ SUM_BYTES, 64
    .equ FILTER_BYTES, 256

/* The choices that make a form of `finish`. */
    .equ STRAIGHT_SUMS, 1
    .equ BENT_SUMS, 2
    .equ RESIDUAL_LIKE_OUTPUT, 1
    .equ RESIDUAL_APART, 2
    .equ LAST_MAY_WRAP, 2
    .equ STORED_AND_COUNTED, 1
    .equ ONLY_COUNTED, 2
    .equ STORED_IN_A_ROW, 3

.macro function name
    .section .text.\name, "ax", %progbits
    .balign 4
    .global \name
    .type \name, %function
    .thumb_func
\name:
.endm

#define MAKE_FINISH(sums, residual, last, ending, pool, maximum) finish sums, residual, last, ending, pool, maximum;
#endif
