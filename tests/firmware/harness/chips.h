/* Models of the SPI accelerometers: their id, the settings that start them, and their FIFO. */
#ifndef CHIPS_H
#define CHIPS_H

#include <stdint.h>

typedef struct {
    const char *name;
    double rate_hz; /* Off the nominal rate, as a real chip's is. */
    void (*power_up)(void);
    void (*measure)(int16_t value); /* The axes read value, -value and value / 2. */
    uint8_t (*exchange)(unsigned position, uint8_t byte); /* Position 0 follows chip select. */
} chip;

/* An eighth of the rate gives an AVR as long for each sample as a faster board would have. */
extern const chip adxl345, adxl355, iis3dwb, slow_iis3dwb;

#endif
