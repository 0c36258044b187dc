/* FIFO drivers for three accelerometers on four-wire SPI.
 *
 * A start function empties the FIFO and starts measuring. It returns false if the chip's id is
 * wrong or a setting does not read back, which points to the wiring or the supply.
 *
 * A read function returns how many consecutive samples it gave, or EDGEDIAG_FIFO_BROKEN if any may
 * have been lost. Then call edgediag_overflow and start the sensor again.
 */
#ifndef EDGEDIAG_SENSORS_H
#define EDGEDIAG_SENSORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EDGEDIAG_FIFO_BROKEN (-1)
#define EDGEDIAG_FIFO_BATCH 16

typedef struct {
    /* Selects the chip, replaces each byte with the one received, and deselects it. */
    void (*transfer)(uint8_t *bytes, size_t count);
    void (*delay_us)(uint16_t microseconds);
} edgediag_spi;

typedef int16_t edgediag_batch[EDGEDIAG_FIFO_BATCH][3];

/* Mode 3, +-16 g. Nominally 3,200 Hz, from the chip's own oscillator. */
#define EDGEDIAG_ADXL345_G_PER_COUNT 0.0039f
bool edgediag_adxl345_start(const edgediag_spi *spi);
int edgediag_adxl345_read(const edgediag_spi *spi, edgediag_batch xyz);

/* Mode 0, +-8 g, and the top 16 of its 20 bits. Nominally 4,000 Hz. */
#define EDGEDIAG_ADXL355_G_PER_COUNT 0.00025f
bool edgediag_adxl355_start(const edgediag_spi *spi);
int edgediag_adxl355_read(const edgediag_spi *spi, edgediag_batch xyz);

/* Mode 3, +-16 g. */
#define EDGEDIAG_IIS3DWB_G_PER_COUNT 0.000488f
bool edgediag_iis3dwb_start(const edgediag_spi *spi);
int edgediag_iis3dwb_read(const edgediag_spi *spi, edgediag_batch xyz);
/* 26,667 Hz, corrected by this chip's factory calibration. */
float edgediag_iis3dwb_rate_hz(const edgediag_spi *spi);

#ifdef __cplusplus
}
#endif

#endif
