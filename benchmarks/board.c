/* An exported model on one of qemu's Cortex-M boards. Through semihosting it reads the file
 * `windows`, and writes a record of each to `records`: what driver.c does on the host, then the
 * instructions and the stack that edgediag_predict took. It exits with the self-test's result.
 *
 * Under -icount the SysTick timer runs on instructions, so a loop of known length gives its scale.
 */
#include "edgediag_core.h"

enum { OPEN = 1, WRITE = 5, READ = 6, EXIT = 0x18, TO_READ = 1, TO_WRITE = 5 };
enum { SUCCESS = 0x20026, FAILURE = 0x20023, TICK_MASK = 0xffffff };
enum { TIMED_TURNS = 1 << 20, PAINTED_WORDS = 1024, PAINT = 0x5ac3a53c };

static volatile struct {
    uint32_t control, reload, value;
} *const systick = (void *)0xe000e010;

static float window[EDGEDIAG_CHANNELS * EDGEDIAG_WINDOW];
static struct {
    int32_t answer;
    uint32_t fingerprint;
    float probabilities[EDGEDIAG_CLASSES];
    uint32_t instructions, stack_bytes;
} record;

static int32_t semihost(int operation, const void *argument) {
    register int32_t result __asm__("r0") = operation;
    register const void *block __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(block) : "memory");
    return result;
}

static int32_t with_three(int operation, uintptr_t first, uintptr_t second, uintptr_t third) {
    return semihost(operation, (uintptr_t[]){first, second, third});
}

static void fail(void) { semihost(EXIT, (void *)FAILURE); }

static uint32_t ticks_since(uint32_t start) { return (start - systick->value) & TICK_MASK; }

#ifndef WITHOUT_MODEL
static __attribute__((noinline)) void measure(uint32_t loop_ticks) {
    volatile uint32_t *stack;
    __asm__ volatile("mov %0, sp" : "=r"(stack));
    for (int depth = 1; depth <= PAINTED_WORDS; depth++) stack[-depth] = PAINT;
    const uint32_t start = systick->value;
    record.answer = edgediag_predict(window, record.probabilities);
    const uint32_t ticks = ticks_since(start);
    int depth = PAINTED_WORDS;
    while (stack[-depth] == PAINT) depth--;
    record.stack_bytes = 4 * (uint32_t)depth;
    record.instructions = (uint32_t)((float)ticks / (float)loop_ticks * (2 * TIMED_TURNS));

    Statistics statistics[EDGEDIAG_CHANNELS];
    record.fingerprint = 0;
    for (int channel = 0; channel < EDGEDIAG_CHANNELS; channel++)
        if (edgediag_examine(window + channel * EDGEDIAG_WINDOW, statistics + channel)) return;
    edgediag_run_network(window, statistics, &record.fingerprint);
}
#else
/* The difference in size is then the model's, with all that it takes from the toolchain. */
#define measure(ticks) (record.answer = (int32_t)(ticks))
#define edgediag_self_test(window) true
#endif

static __attribute__((noinline)) void run(void) {
    systick->reload = TICK_MASK;
    systick->control = 5; /* Running, on the processor's clock. */
    while (systick->value == 0) continue;
    uint32_t turns = TIMED_TURNS;
    const uint32_t start = systick->value;
    __asm__ volatile(".syntax unified; 1: subs %0, #1; bne 1b" : "+l"(turns) : : "cc");
    const uint32_t loop_ticks = ticks_since(start);

    const int32_t windows = with_three(OPEN, (uintptr_t)"windows", TO_READ, 7);
    const int32_t records = with_three(OPEN, (uintptr_t)"records", TO_WRITE, 7);
    while (with_three(READ, (uintptr_t)windows, (uintptr_t)window, sizeof window) == 0) {
        measure(loop_ticks);
        with_three(WRITE, (uintptr_t)records, (uintptr_t)&record, sizeof record);
    }
    semihost(EXIT, (void *)(edgediag_self_test(window) ? SUCCESS : FAILURE));
}

void reset(void) {
    *(volatile uint32_t *)0xe000ed88 = 0x00f00000; /* Lets the floating-point unit be used. */
    __asm__ volatile("isb");
    run();
}

extern char stack_end[];
__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[7])(void);
} vectors = {stack_end, {reset, fail, fail, fail, fail, fail, fail}};
