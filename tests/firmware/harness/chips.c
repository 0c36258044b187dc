#include "chips.h"

#include <stdbool.h>
#include <string.h>

static uint8_t registers[128], command, address;
static int16_t fifo[512];
static unsigned level;
static bool overrun;

static void clear(void) {
    memset(registers, 0, sizeof registers);
    level = 0;
    overrun = false;
}

static void pop(void) {
    if (level) memmove(fifo, fifo + 1, --level * sizeof *fifo);
}

static void push(int16_t value, unsigned depth) {
    if (level == depth) {
        pop();
        overrun = true;
    }
    fifo[level++] = value;
}

static uint8_t oldest_byte(unsigned index) {
    const int16_t axes[3] = {fifo[0], -fifo[0], fifo[0] / 2};
    return (uint16_t)axes[index / 2] >> (index % 2 * 8);
}

static void adxl345_power_up(void) {
    clear();
    registers[0x00] = 0xE5;
}

static void adxl345_measure(int16_t value) {
    if (registers[0x38] >> 6 != 2) {
        level = 0;
    } else if (registers[0x2D] == 0x08 && registers[0x2C] == 0x0F && registers[0x31] == 0x0B) {
        push(value, 33); /* The output registers hold one more than the FIFO. */
    }
}

static uint8_t adxl345_exchange(unsigned position, uint8_t byte) {
    if (position == 0) {
        command = byte;
        address = byte & 0x3F;
        return 0;
    }
    const uint8_t at = address;
    if (command & 0x40) address = (address + 1) & 0x3F;
    if (!(command & 0x80)) return registers[at] = byte, 0;
    if (at == 0x39) return level;
    if (at < 0x32 || at > 0x37) return registers[at];
    const uint8_t answer = oldest_byte(at - 0x32);
    if (at == 0x37) pop();
    return answer;
}

/* Its FIFO holds single axes, and this is how many of the oldest sample's have been read. */
static unsigned axes_read;

static void adxl355_power_up(void) {
    clear();
    axes_read = 0;
    registers[0x00] = 0xAD;
    registers[0x02] = 0xED;
    registers[0x2C] = 0x81;
    registers[0x2D] = 0x01;
}

static void adxl355_measure(int16_t value) {
    if (registers[0x2D] & 1 || registers[0x28] != 0 || (registers[0x2C] & 3) != 3) return;
    push(value, 32);
}

static uint8_t adxl355_exchange(unsigned position, uint8_t byte) {
    if (position == 0) {
        command = byte;
        address = byte >> 1;
        return 0;
    }
    const uint8_t at = address;
    if (at != 0x11) address++;
    if (!(command & 1)) return registers[at] = byte, 0;
    if (at == 0x05) return 3 * level - axes_read;
    if (at != 0x11) return registers[at];
    const unsigned part = (position - 1) % 3;
    if (!level) return part == 2 ? 0x02 : 0;
    if (part < 2) return oldest_byte(2 * axes_read + 1 - part);
    const uint8_t last = 0x50 | (axes_read == 0);
    if (++axes_read == 3) axes_read = 0, pop();
    return last;
}

static void iis3dwb_power_up(void) {
    clear();
    registers[0x0F] = 0x7B;
    registers[0x12] = 0x04;
    registers[0x63] = (uint8_t)-6;
}

static void iis3dwb_measure(int16_t value) {
    if (registers[0x10] == 0xA4 && registers[0x09] == 10 && registers[0x0A] == 6) push(value, 512);
}

static uint8_t iis3dwb_exchange(unsigned position, uint8_t byte) {
    if (position == 0) {
        command = byte;
        address = byte & 0x7F;
        return 0;
    }
    const uint8_t at = address;
    if (registers[0x12] & 0x04) address = at == 0x7E ? 0x78 : (at + 1) & 0x7F;
    if (!(command & 0x80)) {
        registers[at] = byte;
        if (registers[0x12] & 0x01) iis3dwb_power_up();
        return 0;
    }
    if (at == 0x3A) return level & 0xFF;
    if (at == 0x3B) {
        const uint8_t status = level >> 8 | overrun << 3;
        overrun = false;
        return status;
    }
    if (at == 0x78) return level ? 2 << 3 : 0;
    if (at < 0x79) return registers[at];
    const uint8_t answer = oldest_byte(at - 0x79);
    if (at == 0x7E) pop();
    return answer;
}

const chip adxl345 = {"adxl345", 3125, adxl345_power_up, adxl345_measure, adxl345_exchange};
const chip adxl355 = {"adxl355", 4020, adxl355_power_up, adxl355_measure, adxl355_exchange};
const chip iis3dwb = {"iis3dwb", 26667 * (1 - 6 * 0.0015), iis3dwb_power_up, iis3dwb_measure,
                      iis3dwb_exchange};
const chip slow_iis3dwb = {"slow-iis3dwb", 26667 / 8.0, iis3dwb_power_up, iis3dwb_measure,
                           iis3dwb_exchange};
