/* The C encoder on the host. Arguments: channels, encoding, rate, scale, bytes of samples a packet.
 * Standard input is a script: a letter, a uint32 and, after 'a', that many samples. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "edgediag_bridge.h"

static void write_out(const uint8_t *bytes, size_t count) { fwrite(bytes, 1, count, stdout); }

int main(int argc, char **argv) {
    if (argc != 6) return 2;
    const edgediag_format format = {
        strtof(argv[3], NULL), argv[1],    (edgediag_encoding)atoi(argv[2]),
        strtof(argv[4], NULL), EDGEDIAG_G, true};
    const size_t row_bytes = strlen(argv[1]) * (format.encoding == EDGEDIAG_INT16 ? 2 : 4);
    /* Exactly the size that the header asks for, so that the sanitiser sees any byte past it. */
    const size_t buffer_bytes = EDGEDIAG_BUFFER_BYTES(strtoul(argv[5], NULL, 10));
    uint8_t *buffer = malloc(buffer_bytes);
    edgediag_bridge bridge;
    const bool accepted = edgediag_begin(&bridge, &format, 7, write_out, buffer, buffer_bytes);
    uint32_t count;
    for (int action; (action = getchar()) != EOF && fread(&count, 4, 1, stdin);) {
        if (action == 'a') {
            void *samples = malloc(count * row_bytes + 1);
            edgediag_add(&bridge, samples, fread(samples, row_bytes, count, stdin));
            free(samples);
        }
        if (action == 's') edgediag_skip(&bridge, count);
        if (action == 'p') edgediag_pause(&bridge);
        if (action == 'o') edgediag_overflow(&bridge);
    }
    edgediag_flush(&bridge);
    free(buffer);
    return accepted ? 0 : 3;
}
