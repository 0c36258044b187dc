#include "edgediag_registers.h"

enum {
    FIFO_CTRL3 = 0x09,
    FIFO_CTRL4 = 0x0A,
    WHO_AM_I = 0x0F,
    CTRL1_XL = 0x10,
    CTRL3_C = 0x12,
    CTRL4_C = 0x13,
    FIFO_STATUS1 = 0x3A,
    INTERNAL_FREQ_FINE = 0x63,
    FIFO_DATA_OUT_TAG = 0x78
};
enum {
    CHIP_ID = 0x7B,
    SW_RESET = 0x01,
    BDU_AND_IF_INC = 0x44,
    I2C_DISABLE = 0x04,
    XL_ON_AT_16_G = 0xA4,
    BATCH_AT_26667_HZ = 0x0A,
    FIFO_CONTINUOUS = 0x06,
    XL_TAG = 2
};
/* FIFO_STATUS1 and FIFO_STATUS2 as one word. */
enum { DIFF_FIFO = 0x03FF, FIFO_OVR_LATCHED = 0x0800, FIFO_FULL_IA = 0x2000, FIFO_OVR_IA = 0x4000 };
enum { WORD_BYTES = 7, RESET_US = 1000, SETTLE_US = 10000 };

/* The number of unread samples, or EDGEDIAG_FIFO_BROKEN. */
static int level(const edgediag_spi *spi) {
    uint8_t bytes[3] = {FIFO_STATUS1 | SPI_READ};
    spi->transfer(bytes, sizeof bytes);
    const uint16_t status = (uint16_t)((uint16_t)bytes[2] << 8 | bytes[1]);
    if (status & (FIFO_OVR_LATCHED | FIFO_FULL_IA | FIFO_OVR_IA)) return EDGEDIAG_FIFO_BROKEN;
    return (int)(status & DIFF_FIFO);
}

bool edgediag_iis3dwb_start(const edgediag_spi *spi) {
    if (read_register(spi, WHO_AM_I) != CHIP_ID) return false;
    write_register(spi, CTRL1_XL, 0);
    write_register(spi, CTRL3_C, SW_RESET);
    spi->delay_us(RESET_US);
    const bool measuring = write_checked(spi, CTRL3_C, BDU_AND_IF_INC) &&
                           write_checked(spi, CTRL4_C, I2C_DISABLE) &&
                           write_checked(spi, FIFO_CTRL3, BATCH_AT_26667_HZ) &&
                           write_checked(spi, CTRL1_XL, XL_ON_AT_16_G);
    if (!measuring) return false;
    /* The step from power-down would pass for an impact. */
    spi->delay_us(SETTLE_US);
    (void)level(spi); /* Clears an overrun that was latched before. */
    return write_checked(spi, FIFO_CTRL4, FIFO_CONTINUOUS);
}

int edgediag_iis3dwb_read(const edgediag_spi *spi, edgediag_batch xyz) {
    const int waiting = level(spi);
    if (waiting == EDGEDIAG_FIFO_BROKEN) return EDGEDIAG_FIFO_BROKEN;
    /* Whole batches only: with one sample a transfer, a slow board would fall behind. */
    if (waiting < EDGEDIAG_FIFO_BATCH) return 0;
    /* The address wraps from a word's last byte to the next word's tag. */
    uint8_t bytes[1 + EDGEDIAG_FIFO_BATCH * WORD_BYTES] = {FIFO_DATA_OUT_TAG | SPI_READ};
    spi->transfer(bytes, sizeof bytes);
    const uint8_t *word = bytes + 1;
    for (uint8_t index = 0; index < EDGEDIAG_FIFO_BATCH; index++, word += WORD_BYTES) {
        if (word[0] >> 3 != XL_TAG) return EDGEDIAG_FIFO_BROKEN;
        unpack_axes(xyz[index], word + 1);
    }
    /* The FIFO may have overrun between the first look and the transfer. */
    return level(spi) == EDGEDIAG_FIFO_BROKEN ? EDGEDIAG_FIFO_BROKEN : EDGEDIAG_FIFO_BATCH;
}

float edgediag_iis3dwb_rate_hz(const edgediag_spi *spi) {
    const int8_t steps = (int8_t)read_register(spi, INTERNAL_FREQ_FINE);
    return 26667.0f * (1.0f + 0.0015f * (float)steps);
}
