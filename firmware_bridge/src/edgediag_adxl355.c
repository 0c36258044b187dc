#include "edgediag_sensors.h"

enum {
    DEVID_AD = 0x00,
    PARTID = 0x02,
    FIFO_ENTRIES = 0x05,
    FIFO_DATA = 0x11,
    FILTER = 0x28,
    SYNC = 0x2B,
    RANGE = 0x2C,
    POWER_CTL = 0x2D
};
enum {
    MAKER_ID = 0xAD,
    CHIP_ID = 0xED,
    RATE_4000_HZ = 0x00,
    OWN_CLOCK = 0x00,
    RANGE_8_G = 0x83,
    MEASURE = 0x00,
    STANDBY = 0x01,
    ENTRIES_MASK = 0x7F
};
/* An entry is one axis. Its last byte holds four more bits, which are below the chip's noise. */
enum { ENTRY_BYTES = 3, X_MARKER = 0x01, EMPTY = 0x02, FIFO_DEPTH = 96, SETTLE_US = 20000 };

/* Unlike the other chips, it takes the address first and then the bit for reading. */
static uint8_t reading(uint8_t address) { return (uint8_t)(address << 1 | 1); }

static uint8_t get(const edgediag_spi *spi, uint8_t address) {
    uint8_t bytes[2] = {reading(address), 0};
    spi->transfer(bytes, sizeof bytes);
    return bytes[1];
}

static bool set(const edgediag_spi *spi, uint8_t address, uint8_t value) {
    uint8_t bytes[2] = {(uint8_t)(address << 1), value};
    spi->transfer(bytes, sizeof bytes);
    return get(spi, address) == value;
}

static uint8_t entries(const edgediag_spi *spi) { return get(spi, FIFO_ENTRIES) & ENTRIES_MASK; }

/* No register empties the FIFO, so it is read until its last entry says that it is. */
static bool drain(const edgediag_spi *spi) {
    for (uint8_t round = 0; round < FIFO_DEPTH; round++) {
        uint8_t bytes[1 + 4 * ENTRY_BYTES] = {reading(FIFO_DATA)};
        spi->transfer(bytes, sizeof bytes);
        if (bytes[sizeof bytes - 1] & EMPTY) return true;
    }
    return false;
}

bool edgediag_adxl355_start(const edgediag_spi *spi) {
    const bool measuring = get(spi, DEVID_AD) == MAKER_ID && get(spi, PARTID) == CHIP_ID &&
                           set(spi, POWER_CTL, STANDBY) && set(spi, RANGE, RANGE_8_G) &&
                           set(spi, FILTER, RATE_4000_HZ) && set(spi, SYNC, OWN_CLOCK) &&
                           set(spi, POWER_CTL, MEASURE);
    if (!measuring) return false;
    /* The step from standby would pass for an impact. */
    spi->delay_us(SETTLE_US);
    return drain(spi);
}

int edgediag_adxl355_read(const edgediag_spi *spi, edgediag_batch xyz) {
    uint8_t count = entries(spi) / 3;
    if (!count) return 0;
    if (count > EDGEDIAG_FIFO_BATCH) count = EDGEDIAG_FIFO_BATCH;
    uint8_t bytes[1 + EDGEDIAG_FIFO_BATCH * 3 * ENTRY_BYTES] = {reading(FIFO_DATA)};
    spi->transfer(bytes, 1 + (size_t)count * 3 * ENTRY_BYTES);
    const uint8_t *entry = bytes + 1;
    for (uint8_t index = 0; index < count; index++) {
        for (uint8_t axis = 0; axis < 3; axis++, entry += ENTRY_BYTES) {
            if ((entry[2] & (X_MARKER | EMPTY)) != (axis ? 0 : X_MARKER)) {
                return EDGEDIAG_FIFO_BROKEN;
            }
            xyz[index][axis] = (int16_t)(uint16_t)((uint16_t)entry[0] << 8 | entry[1]);
        }
    }
    /* A FIFO that was full at any time since the last call still holds all that was not read. */
    return entries(spi) + 3 * count >= FIFO_DEPTH ? EDGEDIAG_FIFO_BROKEN : count;
}
