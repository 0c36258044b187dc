/* Working memory for the kernels: one buffer a thread, shared by all the blocks that it runs. */
#ifndef EDGEDIAG_SCRATCH_H
#define EDGEDIAG_SCRATCH_H

#include "block.h"

/* At least `words` on a cache line, good until this thread's next call. NULL if there is no room.
 */
Word *thread_scratch(ptrdiff_t words);

#endif
