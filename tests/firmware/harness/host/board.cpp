/* Usage: board SIGNAL MILLISECONDS_A_PREDICTION
 *
 * Runs the classifying sketch on a simulated clock until SIGNAL, of int16, has all been measured.
 */
#include <SPI.h>
#include <edgediag_model.h>

#include <cstdio>
#include <cstdlib>

extern "C" {
#include "../chips.h"
}

HostSerial Serial;
HostSpi SPI;
static FILE *recording;
static uint32_t now_us, prediction_ms, measured;

uint32_t micros() { return now_us; }

void delayMicroseconds(uint32_t microseconds) {
    for (now_us += microseconds; measured < now_us * 1e-6 * iis3dwb.rate_hz; measured++) {
        int16_t value;
        if (!fread(&value, sizeof value, 1, recording)) exit(0);
        iis3dwb.measure(value);
    }
}

/* A byte a microsecond, as at 8 MHz. */
void HostSpi::transfer(uint8_t *bytes, size_t count) {
    for (unsigned position = 0; position < count; position++) bytes[position] = iis3dwb.exchange(position, bytes[position]);
    delayMicroseconds(count);
}

static int slow_predict(const float *window, float *probabilities) {
    delay(prediction_ms);
    return edgediag_predict(window, probabilities);
}

#define edgediag_predict slow_predict
#include SKETCH

int main(int, char **arguments) {
    recording = fopen(arguments[1], "rb");
    prediction_ms = atoi(arguments[2]);
    iis3dwb.power_up();
    setup();
    for (;;) loop();
}
