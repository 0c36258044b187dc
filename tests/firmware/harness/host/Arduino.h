/* As much of an Arduino core as a sketch needs to run on the host. board.cpp keeps its clock. */
#ifndef ARDUINO_H
#define ARDUINO_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include <iostream>

enum { LOW, HIGH, OUTPUT, SS };

uint32_t micros();
void delayMicroseconds(uint32_t microseconds);
inline uint32_t millis() { return micros() / 1000; }
inline void delay(uint32_t milliseconds) { delayMicroseconds(1000 * milliseconds); }
inline void pinMode(int, int) {}
inline void digitalWrite(int, int) {}

struct HostSerial {
    void begin(uint32_t) {}
    void write(const uint8_t *bytes, size_t count) { std::cout.write((const char *)bytes, count); }
    template <typename Value>
    void print(Value value) {
        std::cout << value;
    }
    void println(const char *text) { std::cout << text << "\r\n"; }
};
extern HostSerial Serial;

#endif
