// Integer arithmetic: the rounds of SHA-256 with made-up constants, a table-driven CRC and a multiplying hash.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t data[1 << 16], constants[64], table[256];

static uint32_t turn(uint32_t x, int n) { return x >> n | x << (32 - n); }

static void mix(uint32_t state[8], const uint32_t *block) {
    uint32_t w[64], a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    memcpy(w, block, 64);
    for (int i = 16; i < 64; i++) {
        uint32_t x = w[i - 15], y = w[i - 2];
        w[i] = w[i - 16] + (turn(x, 7) ^ turn(x, 18) ^ x >> 3) + w[i - 7] + (turn(y, 17) ^ turn(y, 19) ^ y >> 10);
    }
    for (int i = 0; i < 64; i++) {
        uint32_t first = h + (turn(e, 6) ^ turn(e, 11) ^ turn(e, 25)) + ((e & f) ^ (~e & g)) + constants[i] + w[i];
        uint32_t second = (turn(a, 2) ^ turn(a, 13) ^ turn(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
        h = g, g = f, f = e, e = d + first, d = c, c = b, b = a, a = first + second;
    }
    state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

int main(int argc, char **argv) {
    uint32_t state[8] = {1}, crc = 0;
    uint64_t product = 1;
    for (uint32_t i = 0; i < 1 << 16; i++) data[i] = constants[i % 64] = i * 2654435761u;
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++) table[i] = table[i] >> 1 ^ (table[i] & 1) * 0xedb88320;
    }
    for (int round = argc > 1 ? atoi(argv[1]) : 400; round > 0; round--) {
        for (int at = 0; at < 1 << 16; at += 16) mix(state, data + at);
        for (int at = 0; at < 1 << 17; at++) crc = table[(crc ^ ((uint8_t *)data)[at]) & 255] ^ crc >> 8;
        for (int at = 0; at < 1 << 16; at++) product = (product ^ product >> 29 ^ data[at]) * 0x9e3779b97f4a7c15;
        data[round & 255] = state[0];
    }
    printf("%x %x %llx\n", state[0], crc, (unsigned long long)product);
}
