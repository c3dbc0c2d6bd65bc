// Image loops that a compiler turns into vector code: grey from RGB, edges, a median and a threshold.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 320, PIXELS = WIDTH * 240, FRAMES = 700 };
static uint8_t colours[PIXELS][3], grey[PIXELS], edges[PIXELS], smooth[PIXELS];

static uint8_t least(uint8_t a, uint8_t b) { return a < b ? a : b; }
static uint8_t most(uint8_t a, uint8_t b) { return a > b ? a : b; }

int main(void) {
    unsigned total = 0;
    for (unsigned i = 0; i < 3 * PIXELS; i++) colours[i / 3][i % 3] = i * i / 977 + i / WIDTH;
    for (int frame = 0; frame < FRAMES; frame++) {
        for (int i = 0; i < PIXELS; i++) grey[i] = (77 * colours[i][0] + 150 * colours[i][1] + 29 * colours[i][2]) >> 8;
        for (int i = WIDTH; i < PIXELS - WIDTH; i++) {
            int slope = abs(grey[i + 1] - grey[i - 1]) + abs(grey[i + WIDTH] - grey[i - WIDTH]);
            edges[i] = slope > 255 ? 255 : slope;
        }
        for (int i = 1; i < PIXELS - 1; i++)
            smooth[i] = most(least(edges[i - 1], edges[i]), least(most(edges[i - 1], edges[i]), edges[i + 1]));
        for (int i = 0; i < PIXELS; i++) total += smooth[i] > (uint8_t)frame;
        colours[frame * 97][1] = total;
    }
    printf("%u\n", total);
}
