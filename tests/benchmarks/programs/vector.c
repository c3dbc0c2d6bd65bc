// Loops that a compiler turns into vector code: a matrix product, a blur, a blend and a sum of differences.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 96, PIXELS = 1 << 16 };
static float a[N][N], b[N][N], c[N][N];
static uint8_t first[PIXELS + 2], second[PIXELS], third[PIXELS];
static int16_t samples[PIXELS];

int main(int argc, char **argv) {
    unsigned total = 0;
    for (int i = 0; i < N * N; i++) a[i / N][i % N] = i % 17 * 0.1f, b[i / N][i % N] = i % 13 * 0.3f;
    for (unsigned i = 0; i < PIXELS; i++) first[i] = i * i >> 5, samples[i] = i * 40503;
    for (int round = argc > 1 ? atoi(argv[1]) : 300; round > 0; round--) {
        for (int i = 0; i < N; i++)
            for (int k = 0; k < N; k++)
                for (int j = 0; j < N; j++) c[i][j] += a[i][k] * b[k][j];
        for (int pass = 0; pass < 4; pass++) {
            for (int i = 0; i < PIXELS; i++) second[i] = (first[i] + 2 * first[i + 1] + first[i + 2] + 2) >> 2;
            for (int i = 0; i < PIXELS; i++) third[i] = (third[i] * 100 + second[i] * 156) >> 8;
            for (int i = 0; i < PIXELS; i++) total += abs(third[i] - first[i]);
            for (int i = 0; i < PIXELS; i++) total += samples[i] * (int16_t)third[i];
            first[round + pass] = total;
        }
    }
    printf("%u %a\n", total, c[5][7]);
}
