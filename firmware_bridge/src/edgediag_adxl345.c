#include "edgediag_registers.h"

enum {
    DEVID = 0x00,
    BW_RATE = 0x2C,
    POWER_CTL = 0x2D,
    DATA_FORMAT = 0x31,
    DATAX0 = 0x32,
    FIFO_CTL = 0x38,
    FIFO_STATUS = 0x39
};
enum {
    CHIP_ID = 0xE5,
    SPI_MULTIPLE_BYTES = 0x40,
    RATE_3200_HZ = 0x0F,
    STANDBY = 0x00,
    MEASURE = 0x08,
    FULL_RES_16_G = 0x0B,
    FIFO_BYPASS = 0x00,
    FIFO_STREAM = 0x80,
    ENTRIES_MASK = 0x3F
};
enum { FIFO_DEPTH = 32, POP_US = 5, SETTLE_US = 10000 };

static uint8_t entries(const edgediag_spi *spi) {
    return read_register(spi, FIFO_STATUS) & ENTRIES_MASK;
}

bool edgediag_adxl345_start(const edgediag_spi *spi) {
    const bool measuring =
        read_register(spi, DEVID) == CHIP_ID && write_checked(spi, POWER_CTL, STANDBY) &&
        write_checked(spi, FIFO_CTL, FIFO_BYPASS) &&
        write_checked(spi, DATA_FORMAT, FULL_RES_16_G) &&
        write_checked(spi, BW_RATE, RATE_3200_HZ) && write_checked(spi, POWER_CTL, MEASURE);
    if (!measuring) return false;
    /* The step from standby would pass for an impact. */
    spi->delay_us(SETTLE_US);
    return write_checked(spi, FIFO_CTL, FIFO_STREAM);
}

int edgediag_adxl345_read(const edgediag_spi *spi, edgediag_batch xyz) {
    uint8_t count = entries(spi);
    if (!count) return 0;
    if (count > EDGEDIAG_FIFO_BATCH) count = EDGEDIAG_FIFO_BATCH;
    for (uint8_t index = 0; index < count; index++) {
        uint8_t bytes[7] = {DATAX0 | SPI_READ | SPI_MULTIPLE_BYTES};
        spi->transfer(bytes, sizeof bytes);
        unpack_axes(xyz[index], bytes + 1);
        spi->delay_us(POP_US);
    }
    /* Reading data clears the chip's overrun bit, so that bit can be missed. The level cannot: a
     * FIFO that was full at any time since the last call still holds all that was not just read. */
    return entries(spi) + count >= FIFO_DEPTH ? EDGEDIAG_FIFO_BROKEN : count;
}
