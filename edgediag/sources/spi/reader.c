/* Reads an accelerometer through spidev, and writes the binary protocol to standard output.
 *
 *     edgediag-spi CHIP DEVICE
 *
 * A FIFO lasts 8 to 19 ms, which Python cannot promise to meet. This process does nothing else, so
 * the scheduler wakes it at once. One zero byte says that the chip has started.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/spi/spidev.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "edgediag_bridge.h"
#include "edgediag_sensors.h"

/* Any other exit status is an errno. device.py words them all. */
enum { NO_CHIP = 200, TOO_SLOW = 201, USAGE = 202 };
enum { PRIORITY = 20, PIPE_BYTES = 1 << 20, NAP_US = 1000, SPIN_US = 50, TIMINGS = 5 };
static const double SILENCE_S = 0.2, TIMING_S = 0.5, PACKET_S = 0.05;
/* At most PIPE_BUF, so that a packet is written whole or not at all. */
static uint8_t buffer[EDGEDIAG_BUFFER_BYTES(3840)];

typedef struct {
    const char *name;
    uint8_t mode;
    uint32_t clock_hz;
    float g_per_count;
    bool (*start)(const edgediag_spi *spi);
    int (*read)(const edgediag_spi *spi, edgediag_batch xyz);
    float (*rate_hz)(const edgediag_spi *spi); /* NULL for a chip that must be timed. */
} chip;

static const chip CHIPS[] = {
    {"iis3dwb", SPI_MODE_3, 8000000, EDGEDIAG_IIS3DWB_G_PER_COUNT, edgediag_iis3dwb_start,
     edgediag_iis3dwb_read, edgediag_iis3dwb_rate_hz},
    {"adxl345", SPI_MODE_3, 4000000, EDGEDIAG_ADXL345_G_PER_COUNT, edgediag_adxl345_start,
     edgediag_adxl345_read, NULL},
    {"adxl355", SPI_MODE_0, 8000000, EDGEDIAG_ADXL355_G_PER_COUNT, edgediag_adxl355_start,
     edgediag_adxl355_read, NULL},
};

static const chip *sensor;
static int device;

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void transfer(uint8_t *bytes, size_t count) {
    struct spi_ioc_transfer message = {.tx_buf = (uintptr_t)bytes,
                                       .rx_buf = (uintptr_t)bytes,
                                       .len = (uint32_t)count,
                                       .speed_hz = sensor->clock_hz,
                                       .bits_per_word = 8};
    if (ioctl(device, SPI_IOC_MESSAGE(1), &message) < 0) exit(errno);
}

static void delay_us(uint16_t microseconds) {
    /* Even the shortest sleep takes about SPIN_US. */
    if (microseconds >= SPIN_US) usleep(microseconds);
    for (double end_s = now_s() + 1e-6 * microseconds; microseconds < SPIN_US && now_s() < end_s;) {
    }
}

static const edgediag_spi spi = {transfer, delay_us};

/* A packet that finds the pipe full is dropped, and the next one's counter shows it exactly. */
static void send(const uint8_t *bytes, size_t count) {
    if (write(STDOUT_FILENO, bytes, count) < 0 && errno != EAGAIN) exit(0);
}

static void start(void) {
    if (!sensor->start(&spi)) exit(NO_CHIP);
}

/* Waits for samples. A chip that lost its supply comes back silent, which counts as broken. */
static int next(edgediag_batch xyz) {
    for (const double due_s = now_s() + SILENCE_S;; usleep(NAP_US)) {
        const bool overdue = now_s() > due_s;
        const int count = sensor->read(&spi, xyz);
        if (count || overdue) return count ? count : EDGEDIAG_FIFO_BROKEN;
    }
}

/* An oscillator may be off by several percent. Both ends of the timing find the FIFO empty. */
static float timed_rate_hz(void) {
    edgediag_batch xyz;
    for (int attempt = 0; attempt < TIMINGS; attempt++, start()) {
        double began_s = 0, samples = 0;
        for (int count; (count = next(xyz)) > 0;) {
            const double at_s = now_s();
            samples += began_s > 0 ? count : 0;
            if (count == EDGEDIAG_FIFO_BATCH) continue;
            if (began_s <= 0) began_s = at_s;
            if (at_s - began_s >= TIMING_S) return (float)(long)(samples / (at_s - began_s) + 0.5);
        }
    }
    exit(TOO_SLOW);
}

static void stream(float rate_hz) {
    const edgediag_format format = {rate_hz,    "xyz", EDGEDIAG_INT16, sensor->g_per_count,
                                    EDGEDIAG_G, false};
    edgediag_bridge bridge;
    edgediag_begin(&bridge, &format, (uint32_t)getpid(), send, buffer, sizeof buffer);
    /* When the last sample that was read had been taken, and when the last packet left. */
    double taken_s = now_s(), sent_s = taken_s;
    for (edgediag_batch xyz;;) {
        const int count = next(xyz);
        if (count == EDGEDIAG_FIFO_BROKEN) {
            edgediag_overflow(&bridge);
            start();
            /* No chip counts what it loses, so the clock does. */
            const double restarted_s = now_s();
            edgediag_skip(&bridge, (uint32_t)((restarted_s - taken_s) * rate_hz + 0.5));
            taken_s = restarted_s;
            continue;
        }
        edgediag_add(&bridge, xyz, (size_t)count);
        /* By the count while a backlog is read, and held to the clock so that it cannot drift. */
        const double at_s = now_s();
        taken_s += count / (double)rate_hz * 1.001;
        if (taken_s > at_s) taken_s = at_s;
        if (at_s - sent_s >= PACKET_S) {
            edgediag_flush(&bridge);
            sent_s = at_s;
        }
    }
}

int main(int argc, char **argv) {
    for (size_t at = 0; argc == 3 && at < sizeof CHIPS / sizeof *CHIPS; at++) {
        if (!strcmp(argv[1], CHIPS[at].name)) sensor = &CHIPS[at];
    }
    if (!sensor) return USAGE;
    if ((device = open(argv[2], O_RDWR)) < 0 || flock(device, LOCK_EX | LOCK_NB) < 0 ||
        ioctl(device, SPI_IOC_WR_MODE, &sensor->mode) < 0) {
        return errno;
    }
    /* Wishes. Without them overruns are likelier, and counted all the same. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = PRIORITY});
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    start();
    const float rate_hz = sensor->rate_hz ? sensor->rate_hz(&spi) : timed_rate_hz();
    send((const uint8_t[]){0}, 1);
    stream(rate_hz);
}
