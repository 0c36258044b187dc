/* How a window's samples become the codes that the first block reads. */
#ifndef EDGEDIAG_NETWORK_H
#define EDGEDIAG_NETWORK_H

#include "edgediag_head.h"

typedef enum { UNSCALED, STANDARDISED, FROM_0_TO_1, FROM_MINUS_1_TO_1, BY_PEAK, BY_LEVEL } Scaling;

/* With EDGEDIAG_FINE_INPUT, each step also has what rounding left over, in sixteenths of a code. */
extern const float edgediag_codes_a_unit[EDGEDIAG_CHANNELS];
extern const float edgediag_typical_rms[EDGEDIAG_CHANNELS];

#endif
