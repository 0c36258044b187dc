/* Runs AVR firmware in simavr, with its UART on standard output.
 *
 *     board FIRMWARE.elf MCU SENSOR SIGNAL SECONDS [FAULT AT_SECONDS]
 *
 * SENSOR is a chip in chips.c, analog or none. SIGNAL is a file of int16, played in a loop, in
 * counts or millivolts. FAULT is reset (of the board), stall (of its program) or brownout (of the
 * sensor). With PACED set in the environment, emulated time does not run ahead of the clock.
 */
#include <simavr/avr_adc.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "chips.h"

enum { CLOCK_HZ = 16000000, STALL_CYCLES = CLOCK_HZ / 20, TIMER1_COMPB_VECTOR = 12 };
enum { SPCR = 0x4C, SPSR = 0x4D, SPDR = 0x4E, SPIF = 0x80, ADCSRB = 0x7B };

static avr_t *avr;
static FILE *uart;
static const chip *sensor;
static int16_t signal[1 << 20];
static size_t signal_length, played;
static unsigned spi_position;
static uint32_t deselected = 1, timer_flag;
static uint8_t spi_answer;

static int16_t next_value(void) { return signal[played++ % signal_length]; }

static void on_uart(avr_irq_t *irq, uint32_t byte, void *unused) { fputc(byte, uart); }

static void on_select(avr_irq_t *irq, uint32_t high, void *unused) {
    deselected = high;
    if (high) spi_position = 0;
}

/* simavr 1.6 takes 100 us for an SPI byte at any clock, so this port stands in for its own. */
static avr_cycle_count_t end_spi_byte(avr_t *core, avr_cycle_count_t now, void *unused) {
    avr->data[SPSR] |= SPIF;
    return 0;
}

static void write_spi(avr_t *core, avr_io_addr_t address, uint8_t byte, void *unused) {
    static const unsigned dividers[] = {4, 16, 64, 128};
    const int master_in_mode_3 = (avr->data[SPCR] & 0x7C) == 0x5C;
    const int heard = sensor && !deselected && master_in_mode_3;
    spi_answer = heard ? sensor->exchange(spi_position++, byte) : 0xFF;
    avr->data[SPSR] &= ~SPIF;
    const unsigned cycles = 8 * dividers[avr->data[SPCR] & 3] >> (avr->data[SPSR] & 1);
    avr_cycle_timer_register(avr, cycles, end_spi_byte, NULL);
}

static uint8_t read_spi(avr_t *core, avr_io_addr_t address, void *unused) { return spi_answer; }

/* Nor does it connect the timer to the converter. A conversion starts on the flag's rising edge. */
static void on_timer_flag(avr_irq_t *irq, uint32_t flag, void *unused) {
    if (flag && !timer_flag && (avr->data[ADCSRB] & 7) == 5) {
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0), next_value());
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_IN_TRIGGER), 1);
    }
    timer_flag = flag;
}

static void connect(const char *mcu, const char *sensor_name) {
    uint32_t flags = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT),
                            on_uart, NULL);
    const int pin_10 = strcmp(mcu, "atmega2560") ? 2 : 4;
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), pin_10), on_select,
                            NULL);
    avr->io[AVR_DATA_TO_IO(SPDR)].w.c = write_spi;
    avr->io[AVR_DATA_TO_IO(SPDR)].r.c = read_spi;
    if (!strcmp(sensor_name, adxl345.name)) sensor = &adxl345;
    if (!strcmp(sensor_name, iis3dwb.name)) sensor = &iis3dwb;
    if (!strcmp(sensor_name, slow_iis3dwb.name)) sensor = &slow_iis3dwb;
    if (sensor) sensor->power_up();
    if (!strcmp(sensor_name, "analog")) {
        avr_irq_register_notify(avr_get_interrupt_irq(avr, TIMER1_COMPB_VECTOR), on_timer_flag,
                                NULL);
    }
}

static void wait_for_clock(const struct timespec *start) {
    const long long ns = start->tv_nsec + (long long)(avr->cycle * 1e9 / CLOCK_HZ);
    const struct timespec due = {start->tv_sec + ns / 1000000000, ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static void inject(const char *fault) {
    if (!strcmp(fault, "brownout")) sensor->power_up();
    if (!strcmp(fault, "stall")) avr->cycle += STALL_CYCLES;
    if (!strcmp(fault, "reset")) {
        avr_reset(avr);
        timer_flag = 0;
    }
}

int main(int argc, char **argv) {
    if (argc != 6 && argc != 8) return 2;
    /* simavr prints its messages on standard output. */
    uart = fdopen(dup(STDOUT_FILENO), "wb");
    dup2(STDERR_FILENO, STDOUT_FILENO);
    static elf_firmware_t firmware;
    FILE *signal_file = fopen(argv[4], "rb");
    avr = avr_make_mcu_by_name(argv[2]);
    if (!signal_file || !avr || elf_read_firmware(argv[1], &firmware)) return 2;
    signal_length = fread(signal, sizeof *signal, sizeof signal / sizeof *signal, signal_file);
    avr_init(avr);
    avr_load_firmware(avr, &firmware);
    avr->frequency = CLOCK_HZ;
    avr->vcc = avr->avcc = avr->aref = 5000;
    connect(argv[2], argv[3]);

    const char *fault = argc == 8 ? argv[6] : NULL;
    const double end = atof(argv[5]) * CLOCK_HZ, fault_at = fault ? atof(argv[7]) * CLOCK_HZ : 0;
    const int paced = getenv("PACED") != NULL;
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (double next_sample = 0, next_flush = 0; avr->cycle < end;) {
        const int state = avr_run(avr);
        if (state == cpu_Done || state == cpu_Crashed) return 1;
        if (fault && avr->cycle >= fault_at) {
            inject(fault);
            fault = NULL;
        }
        for (; sensor && next_sample <= avr->cycle; next_sample += CLOCK_HZ / sensor->rate_hz) {
            sensor->measure(next_value());
        }
        if (paced && avr->cycle >= next_flush) {
            wait_for_clock(&start);
            fflush(uart);
            next_flush += CLOCK_HZ / 200;
        }
    }
    return fclose(uart) != 0;
}
