/* Preloaded, this answers spidev's ioctls with a model of a chip that samples in real time.
 *
 * The device is an ordinary file: the chip's name in 16 bytes, then the int16 values that it
 * measures in a loop. While the file is empty, the chip has no supply.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <linux/spi/spidev.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "chips.h"

enum { NAME_BYTES = 16, DEEPEST_FIFO = 600 };
static const chip *wired;
static int16_t *values;
static long count, taken;
static uint8_t mode;
static double began_s;

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

static void supply(int device) {
    struct stat file;
    char name[NAME_BYTES];
    fstat(device, &file);
    if (file.st_size <= NAME_BYTES) wired = NULL;
    if (wired || file.st_size <= NAME_BYTES || pread(device, name, NAME_BYTES, 0) < 0) return;
    const chip *chips[] = {&adxl345, &adxl355, &iis3dwb};
    for (int at = 0; at < 3; at++) {
        if (!strcmp(name, chips[at]->name)) wired = chips[at];
    }
    count = pread(device, values = realloc(values, file.st_size), file.st_size, NAME_BYTES) / 2;
    if (!began_s) began_s = now_s();
    taken = (now_s() - began_s) * wired->rate_hz;
    wired->power_up();
}

static void transfer(const struct spi_ioc_transfer *message) {
    uint8_t *sent = (uint8_t *)(uintptr_t)message->tx_buf;
    uint8_t *got = (uint8_t *)(uintptr_t)message->rx_buf;
    const unsigned most_hz = wired == &adxl345 ? 5000000 : 10000000;
    if (!wired || message->speed_hz > most_hz || mode != (wired == &adxl355 ? 0 : 3)) {
        memset(got, 0xFF, message->len);
        return;
    }
    const long due = (now_s() - began_s) * wired->rate_hz;
    if (due - taken > DEEPEST_FIFO) taken = due - DEEPEST_FIFO;
    while (taken < due) wired->measure(values[taken++ % count]);
    for (unsigned at = 0; at < message->len; at++) got[at] = wired->exchange(at, sent[at]);
    /* As the kernel does, spin for a short transfer and sleep for a long one. */
    const double bus_s = 8.0 * message->len / message->speed_hz, end_s = now_s() + bus_s;
    if (bus_s > 30e-6) usleep(1e6 * bus_s);
    while (now_s() < end_s) {
    }
}

int ioctl(int device, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (request == SPI_IOC_WR_MODE) return mode = *(uint8_t *)argument, 0;
    if (request == SPI_IOC_MESSAGE(1)) return supply(device), transfer(argument), 0;
    return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(device, request, argument);
}
