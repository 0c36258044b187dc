// Classifies an IIS3DWB's vibration on the board, and prints verdicts. It needs a 32-bit board, and
// the library that `edgediag export --target c` writes. The lines: docs/microcontroller.md.
#include <edgediag_arduino.h>
#include <edgediag_model.h>

// One letter for each of the model's channels, in the order that it was trained on.
#ifndef AXES
#define AXES "z"
#endif
static_assert(sizeof AXES - 1 == EDGEDIAG_CHANNELS, "AXES must name each of the model's channels");

const uint32_t BAUD = 115200;
// A verdict that has not changed is repeated this often, so that silence means trouble.
const uint32_t REPEAT_MS = 1000;
// A sensor that lost its supply comes back powered down, with a FIFO that stays empty.
const uint32_t SILENCE_MS = 100;
const float WINDOW_S = EDGEDIAG_WINDOW / EDGEDIAG_RATE_HZ;

edgediag_spi spi;
edgediag_vote vote;
float window[EDGEDIAG_CHANNELS][EDGEDIAG_WINDOW];
bool is_voting;
int printed_verdict;
uint32_t printed_ms, windows_classified;

void refuse(const char *message) {
    for (;; delay(REPEAT_MS)) Serial.println(message);
}

void startSensor() {
    while (!edgediag_iis3dwb_start(&spi)) {
        Serial.println("ERR no IIS3DWB answers. Check its supply and the four SPI wires.");
        is_voting = false;
        delay(REPEAT_MS);
    }
}

// False if any sample was lost, since no window may span a gap.
bool fillWindow() {
    uint32_t heard_ms = millis();
    for (int filled = 0; filled < EDGEDIAG_WINDOW;) {
        edgediag_batch xyz;
        const int count = edgediag_iis3dwb_read(&spi, xyz);
        if (count > 0) heard_ms = millis();
        if (count == EDGEDIAG_FIFO_BROKEN || millis() - heard_ms > SILENCE_MS) return false;
        for (int index = 0; index < count && filled < EDGEDIAG_WINDOW; index++, filled++)
            for (int channel = 0; channel < EDGEDIAG_CHANNELS; channel++)
                window[channel][filled] =
                    xyz[index][AXES[channel] - 'x'] * EDGEDIAG_IIS3DWB_G_PER_COUNT;
    }
    return true;
}

void printVerdict(int verdict, uint32_t now_ms) {
    const uint32_t windows_passed = (now_ms - printed_ms) / (1000 * WINDOW_S) + 0.5f;
    Serial.print(now_ms);
    Serial.print('\t');
    Serial.print(windows_classified);
    Serial.print('\t');
    Serial.print(windows_passed > windows_classified ? windows_passed - windows_classified : 0);
    Serial.print('\t');
    // A tab or a line break in a label would pass for the end of its field.
    for (const char *letter = edgediag_label(verdict); *letter; letter++)
        Serial.print((uint8_t)*letter < ' ' ? ' ' : *letter);
    Serial.print('\t');
    Serial.println(edgediag_reason(verdict));
    printed_verdict = verdict;
    printed_ms = now_ms;
    windows_classified = 0;
}

void setup() {
    Serial.begin(BAUD);
    if (!edgediag_self_test(window[0])) refuse("ERR the model fails its self-test on this board.");
    if (*EDGEDIAG_UNIT && strcmp(EDGEDIAG_UNIT, "g")) refuse("ERR the model does not take g.");
    spi = edgediag_open_spi<EDGEDIAG_SELECT_PIN, 8000000>();
    startSensor();
    if (fabsf(edgediag_iis3dwb_rate_hz(&spi) / EDGEDIAG_RATE_HZ - 1) > 0.03f)
        refuse("ERR the model is for another sample rate. Train it with --rate 26667.");
    printed_ms = millis();
}

void loop() {
    // A board that is slower than the signal lets the FIFO overrun, and so skips windows.
    const uint32_t began_ms = millis();
    while (!fillWindow()) {
        if (millis() - began_ms > REPEAT_MS) is_voting = false;
        startSensor();
    }
    const int answer = edgediag_predict(window[0], NULL);
    const uint32_t now_ms = millis();
    if (!is_voting) edgediag_vote_begin(&vote, (now_ms - began_ms) / 1000.0f);
    const int verdict = edgediag_vote_add(&vote, answer);
    windows_classified++;
    if (!is_voting || verdict != printed_verdict || now_ms - printed_ms >= REPEAT_MS)
        printVerdict(verdict, now_ms);
    is_voting = true;
}
