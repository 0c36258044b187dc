/* Four functions, to a few units in the last place of a float. */
#include "edgediag_core.h"

#define LOG_OF_2 0.693147181f

/* 2^n times a series in the remainder. It is held between about 1e-35 and 1e35. */
float edgediag_exp(float value) {
    if (!(magnitude(value) < 80)) value = value > 0 ? 80 : -80;
    const int32_t whole = nearest(value * (1 / LOG_OF_2));
    const float x = value - (float)whole * LOG_OF_2;
    FloatBits power;
    power.bits = (uint32_t)(whole + 127) << 23;
    return power.value *
           (1 + x * (1 + x * (0.5f + x * (1.0f / 6 +
                                          x * (1.0f / 24 + x * (1.0f / 120 + x * (1.0f / 720)))))));
}

/* Of a positive value: its exponent, and a series for a fraction between 0.71 and 1.41. */
float edgediag_log(float value) {
    FloatBits fraction = {value};
    const int32_t whole = (int32_t)(fraction.bits - 0x3f3504f3u) >> 23;
    fraction.bits -= (uint32_t)whole << 23;
    const float x = (fraction.value - 1) / (fraction.value + 1), square = x * x;
    return (float)whole * LOG_OF_2 +
           x * (2 + square * (2.0f / 3 + square * (2.0f / 5 + square * (2.0f / 7))));
}

/* Newton's method, from a guess that halves the exponent. */
float edgediag_sqrt(float value) {
    if (!(value > 0)) return 0;
    FloatBits root = {value};
    root.bits = (root.bits >> 1) + 0x1fbb4f2eu;
    for (int turn = 0; turn < 3; turn++) root.value = 0.5f * (root.value + value / root.value);
    return root.value;
}

float edgediag_sin(float turns) {
    const int32_t halves = nearest(2 * turns);
    const float x = (turns - 0.5f * (float)halves) * (halves & 1 ? -6.28318531f : 6.28318531f),
                square = x * x;
    return x *
           (1 - square * (1.0f / 6 - square * (1.0f / 120 -
                                               square * (1.0f / 5040 -
                                                         square * (1.0f / 362880 -
                                                                   square * (1.0f / 39916800))))));
}
