/* Register access that the sensor drivers share. Not for sketches. */
#ifndef EDGEDIAG_REGISTERS_H
#define EDGEDIAG_REGISTERS_H

#include "edgediag_sensors.h"

enum { SPI_READ = 0x80 };

static inline uint8_t read_register(const edgediag_spi *spi, uint8_t address) {
    uint8_t bytes[2] = {(uint8_t)(address | SPI_READ), 0};
    spi->transfer(bytes, sizeof bytes);
    return bytes[1];
}

static inline void write_register(const edgediag_spi *spi, uint8_t address, uint8_t value) {
    uint8_t bytes[2] = {address, value};
    spi->transfer(bytes, sizeof bytes);
}

static inline bool write_checked(const edgediag_spi *spi, uint8_t address, uint8_t value) {
    write_register(spi, address, value);
    return read_register(spi, address) == value;
}

static inline void unpack_axes(int16_t xyz[3], const uint8_t *bytes) {
    for (uint8_t axis = 0; axis < 3; axis++, bytes += 2) {
        xyz[axis] = (int16_t)(uint16_t)((uint16_t)bytes[1] << 8 | bytes[0]);
    }
}

#endif
