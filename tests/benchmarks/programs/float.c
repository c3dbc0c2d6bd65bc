// Scalar floating point: bodies that attract each other, the Mandelbrot set, and the C library's functions.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { BODIES = 24 };
static struct { double place[3], speed[3]; } bodies[BODIES];

static void advance(void) {
    for (int i = 0; i < BODIES; i++) {
        for (int j = 0; j < BODIES; j++) {
            double apart[3], square = 0.01;
            for (int k = 0; k < 3; k++) apart[k] = bodies[j].place[k] - bodies[i].place[k], square += apart[k] * apart[k];
            double pull = 0.001 / (square * sqrt(square));
            for (int k = 0; k < 3; k++) bodies[i].speed[k] += apart[k] * pull;
        }
        for (int k = 0; k < 3; k++) bodies[i].place[k] += bodies[i].speed[k] * 0.01;
    }
}

static int escape(float a, float b) {
    int count = 0;
    for (float x = a, y = b, next; count < 100 && x * x + y * y < 4; count++, x = next) next = x * x - y * y + a, y = 2 * x * y + b;
    return count;
}

int main(int argc, char **argv) {
    double total = 0;
    for (int i = 0; i < 3 * BODIES; i++) bodies[i / 3].place[i % 3] = sin(i * i);
    for (int round = argc > 1 ? atoi(argv[1]) : 100; round > 0; round--) {
        for (int i = 0; i < 100; i++) advance();
        for (int i = 0; i < 6400; i++) total += escape(i % 80 / 30.0f - 2, i / 80 / 30.0f - 1.3f + round * 1e-4f);
        for (int i = 1; i < 5000; i++) total += exp(cos(i + round)) * log(i);
    }
    printf("%a %a\n", total, bodies[0].place[0]);
}
