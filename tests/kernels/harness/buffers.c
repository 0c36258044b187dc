/* AddressSanitizer is not there under qemu, and it does not see masked loads and stores. So in a
 * plain build every buffer ends at a page that cannot be touched. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cases.h"

static struct {
    char *start;
    size_t length;
} held[128];
static int count;

void *buffer(size_t bytes) {
    if (count == COUNT(held)) abort();
#ifdef __SANITIZE_ADDRESS__
    void *memory;
    if (posix_memalign(&memory, COLUMN * sizeof(Word), bytes)) abort();
    held[count++].start = memory;
#else
    const ptrdiff_t page = sysconf(_SC_PAGESIZE), usable = round_up((ptrdiff_t)bytes, page);
    char *start = mmap(NULL, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE)) abort();
    held[count].start = start;
    held[count++].length = usable + page;
    void *memory = start + usable - bytes;
#endif
    return memset(memory, 0xff, bytes);
}

void release_buffers(void) {
    for (; count; count--)
#ifdef __SANITIZE_ADDRESS__
        free(held[count - 1].start);
#else
        munmap(held[count - 1].start, held[count - 1].length);
#endif
}
