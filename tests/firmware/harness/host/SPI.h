/* A bus with one simulated chip on it. */
#ifndef SPI_H
#define SPI_H

#include <Arduino.h>

enum { MSBFIRST, SPI_MODE3 };

struct SPISettings {
    SPISettings(uint32_t, int, int) {}
};

struct HostSpi {
    void begin() {}
    void beginTransaction(SPISettings) {}
    void endTransaction() {}
    void transfer(uint8_t *bytes, size_t count);
};
extern HostSpi SPI;

#endif
