/* Seeded random blocks with their inputs, in memory that shows any access past its end. */
#ifndef CASES_H
#define CASES_H

#include "block.h"

typedef struct {
    BlockSpec spec;
    Tensor input, residual, gate;
    bool wants_mean, wants_only_mean;
} Case;

void seed_with(uint64_t seed);
int64_t between(int64_t least, int64_t most);
#define COUNT(array) ((int64_t)(sizeof(array) / sizeof *(array)))
#define ONE_OF(type, ...) ((type[]){__VA_ARGS__})[between(0, COUNT(((type[]){__VA_ARGS__})) - 1)]

/* Exactly `bytes`, every float of them NaN. They last until release_buffers. */
void *buffer(size_t bytes);
void release_buffers(void);

/* Floats of -size to size, or any weights that int8 allows, or any codes. */
Tensor random_tensor(Element element, size_t rank, const int64_t *shape, float size);

/* A valid block with at most so many channels and steps, before padding. */
Case random_case(int64_t most_channels, int64_t most_steps);
/* The same, in the form of one of LMAFCNN's or LiMS-MFormer's blocks. */
Case network_case(int64_t most_channels, int64_t most_steps);

/* Changes one attribute, shape or value as a broken file might. Data still fills its shape. */
void damage(Case *drawn);

/* Runs a random head on every path. False if a sound one is refused or the paths disagree. */
bool try_head(const Path **paths, size_t count, bool damages);

#endif
