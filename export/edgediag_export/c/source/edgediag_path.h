/* Which kernels suit the core. Define EDGEDIAG_PLAIN to get the plain C ones on any. */
#ifndef EDGEDIAG_PATH_H
#define EDGEDIAG_PATH_H

#if !defined(EDGEDIAG_PLAIN) && defined(__GNUC__) && defined(__ELF__) && defined(__ARMEL__) && \
    defined(__ARM_FEATURE_UNALIGNED)
#if defined(__ARM_FEATURE_MVE)
#define EDGEDIAG_HELIUM 1
#elif defined(__ARM_FEATURE_DSP) && defined(__thumb2__)
#define EDGEDIAG_DSP 1
#endif
#endif

#if defined(EDGEDIAG_HELIUM) || defined(EDGEDIAG_DSP)
#define EDGEDIAG_TUNED 1
#endif

#include "edgediag_plan.h"

#endif
