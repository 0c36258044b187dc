#include "edgediag_bridge.h"

#include <float.h>
#include <string.h>

enum { MAGIC = 0xED, VERSION = 1, BURST_MODE = 0x01, AFTER_PAUSE = 0x02 };
enum { FIXED_HEADER_BYTES = 26, CRC_BYTES = 4, LONGEST_RUN = 254 };

/* Half a byte a step: a table for whole bytes would take half of an Uno's memory. */
static uint32_t crc32_of(const uint8_t *bytes, size_t count) {
    static const uint32_t table[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4,
        0x4DB26158, 0x5005713C, 0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C,
        0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
    };
    uint32_t crc = 0xFFFFFFFF;
    while (count--) {
        crc ^= *bytes++;
        crc = table[crc & 15] ^ (crc >> 4);
        crc = table[crc & 15] ^ (crc >> 4);
    }
    return ~crc;
}

static uint8_t *put(uint8_t *out, uint32_t value, uint8_t bytes) {
    for (; bytes; bytes--, value >>= 8) *out++ = (uint8_t)value;
    return out;
}

static uint32_t bits_of(const void *word) {
    uint32_t bits;
    memcpy(&bits, word, sizeof bits);
    return bits;
}

/* COBS between two delimiters. It works in place, since `in` lies further ahead of `out` than the
 * packet can grow. Returns the end of the output. */
static uint8_t *stuff(uint8_t *out, const uint8_t *in, const uint8_t *end) {
    *out++ = 0;
    uint8_t *code = out++;
    while (in < end) {
        const uint8_t byte = *in++;
        if (byte) *out++ = byte;
        if (!byte || (out - code > LONGEST_RUN && in < end)) {
            *code = (uint8_t)(out - code);
            code = out++;
        }
    }
    *code = (uint8_t)(out - code);
    *out++ = 0;
    return out;
}

static void put_header(const edgediag_bridge *bridge) {
    const edgediag_format *format = &bridge->format;
    uint8_t *out = bridge->header;
    *out++ = MAGIC;
    *out++ = VERSION;
    *out++ = (uint8_t)((format->bursts ? BURST_MODE : 0) | (bridge->paused ? AFTER_PAUSE : 0));
    out = put(out, bridge->boot_id, 4);
    out = put(out, bridge->overflows, 2);
    out = put(out, (uint32_t)bridge->counter, 4);
    out = put(out, (uint32_t)(bridge->counter >> 32), 2);
    out = put(out, bits_of(&format->rate_hz), 4);
    out = put(out, bits_of(&format->scale), 4);
    *out++ = (uint8_t)format->encoding;
    *out++ = (uint8_t)format->unit;
    *out++ = bridge->channel_count;
    for (const char *name = format->channels; *name; name++) {
        *out++ = *name == '_' ? 0 : (uint8_t)*name;
    }
}

static bool can_carry(const edgediag_format *format) {
    const size_t channels = format->channels ? strlen(format->channels) : 0;
    const float step = format->scale < 0 ? -format->scale : format->scale;
    return channels >= 1 && channels <= EDGEDIAG_MAX_CHANNELS && format->rate_hz >= 1 &&
           format->rate_hz <= 1e7f && step > 0 && step <= FLT_MAX &&
           (unsigned)format->encoding <= EDGEDIAG_FLOAT32 &&
           (unsigned)format->unit <= EDGEDIAG_VOLT;
}

bool edgediag_begin(edgediag_bridge *bridge, const edgediag_format *format, uint32_t boot_seed,
                    edgediag_write write, uint8_t *buffer, size_t buffer_bytes) {
    /* A bridge that was refused has no capacity, and sends nothing. */
    memset(bridge, 0, sizeof *bridge);
    if (!can_carry(format)) return false;
    const size_t channels = strlen(format->channels);
    const size_t row_bytes = channels * (format->encoding == EDGEDIAG_INT16 ? 2 : 4);
    size_t capacity = EDGEDIAG_MAX_SAMPLE_BYTES / row_bytes * row_bytes;
    while (capacity && EDGEDIAG_BUFFER_BYTES(capacity) > buffer_bytes) capacity -= row_bytes;
    if (!capacity) return false;

    const size_t header_bytes = FIXED_HEADER_BYTES + channels;
    bridge->format = *format;
    bridge->write = write;
    bridge->wire = buffer;
    bridge->header = buffer + 2 + (header_bytes + capacity + CRC_BYTES) / LONGEST_RUN;
    bridge->samples = bridge->header + header_bytes;
    bridge->capacity_bytes = capacity;
    bridge->boot_id = boot_seed;
    bridge->channel_count = (uint8_t)channels;
    bridge->row_bytes = (uint8_t)row_bytes;
    return true;
}

void edgediag_add(edgediag_bridge *bridge, const void *samples, size_t count) {
    const uint8_t *in = (const uint8_t *)samples;
    for (; count && bridge->capacity_bytes; count--) {
        uint8_t *out = bridge->samples + bridge->used_bytes;
        for (uint8_t channel = 0; channel < bridge->channel_count; channel++) {
            if (bridge->format.encoding == EDGEDIAG_INT16) {
                uint16_t bits;
                memcpy(&bits, in, sizeof bits);
                out = put(out, bits, 2);
                in += 2;
            } else {
                out = put(out, bits_of(in), 4);
                in += 4;
            }
        }
        bridge->used_bytes += bridge->row_bytes;
        if (bridge->used_bytes == bridge->capacity_bytes) edgediag_flush(bridge);
    }
}

void edgediag_flush(edgediag_bridge *bridge) {
    if (!bridge->used_bytes) return;
    if (!bridge->started) bridge->boot_id ^= crc32_of(bridge->samples, bridge->used_bytes);
    /* At most one step a packet, so that a long run of overflows cannot wrap round unseen. */
    if (bridge->overflowed) bridge->overflows++;
    put_header(bridge);
    uint8_t *end = bridge->samples + bridge->used_bytes;
    end = put(end, crc32_of(bridge->header, (size_t)(end - bridge->header)), CRC_BYTES);
    end = stuff(bridge->wire, bridge->header, end);
    bridge->write(bridge->wire, (size_t)(end - bridge->wire));

    bridge->counter += bridge->used_bytes / bridge->row_bytes;
    bridge->used_bytes = 0;
    bridge->started = true;
    bridge->paused = bridge->overflowed = false;
}

void edgediag_pause(edgediag_bridge *bridge) {
    edgediag_flush(bridge);
    bridge->paused = true;
}

void edgediag_skip(edgediag_bridge *bridge, uint32_t count) {
    edgediag_flush(bridge);
    bridge->counter += count;
}

void edgediag_overflow(edgediag_bridge *bridge) {
    edgediag_flush(bridge);
    bridge->overflowed = true;
}
