/* Allocating for each call would be simpler, but glibc hands such sizes back to the system, and
 * faulting them in again can take longer than the whole network. */
#include "scratch.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    ptrdiff_t capacity;
    _Alignas(COLUMN * sizeof(Word)) Word words[];
} Scratch;

static pthread_key_t key;
static bool has_key;

static void create_key(void) { has_key = pthread_key_create(&key, free) == 0; }

Word *thread_scratch(ptrdiff_t words) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (pthread_once(&once, create_key) || !has_key) return NULL;
    Scratch *held = pthread_getspecific(key);
    if (held && held->capacity >= words) return held->words;
    const size_t bytes = sizeof(Scratch) + (size_t)round_up(words, COLUMN) * sizeof(Word);
    Scratch *grown = aligned_alloc(_Alignof(Scratch), bytes);
    if (!grown || pthread_setspecific(key, grown)) {
        free(grown);
        return NULL;
    }
    free(held);
    grown->capacity = words;
    return grown->words;
}
