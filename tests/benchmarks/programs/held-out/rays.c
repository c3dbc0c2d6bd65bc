// Traces rays among mirrored spheres, in double precision.
#include <math.h>
#include <stdio.h>

enum { SIDE = 420, SPHERES = 24 };
typedef struct { double x, y, z; } Vector;
static struct { Vector centre; double radius; } spheres[SPHERES];

static Vector along(Vector a, Vector b, double t) { return (Vector){a.x + b.x * t, a.y + b.y * t, a.z + b.z * t}; }
static double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
static Vector unit(Vector a) { return along((Vector){0}, a, 1 / sqrt(dot(a, a))); }

static int nearest(Vector from, Vector way, double *distance) {
    int found = -1;
    *distance = 1e9;
    for (int i = 0; i < SPHERES; i++) {
        Vector gap = along(spheres[i].centre, from, -1);
        double middle = dot(gap, way), square = middle * middle - dot(gap, gap) + spheres[i].radius * spheres[i].radius;
        double t = square > 0 ? middle - sqrt(square) : -1;
        if (t > 1e-6 && t < *distance) *distance = t, found = i;
    }
    return found;
}

static double trace(Vector from, Vector way, int bounces) {
    double distance;
    int hit = nearest(from, way, &distance);
    if (hit < 0) return 0.3 + 0.2 * way.y;
    Vector point = along(from, way, distance), light = unit((Vector){1, 2, -1});
    Vector normal = unit(along(point, spheres[hit].centre, -1));
    double lit = nearest(point, light, &distance) < 0 ? fmax(dot(normal, light), 0) : 0;
    return 0.6 * lit + (bounces ? 0.4 * trace(point, along(way, normal, -2 * dot(way, normal)), bounces - 1) : 0);
}

int main(void) {
    for (int i = 0; i < SPHERES; i++)
        spheres[i].centre = (Vector){3 * sin(i * 2.4), 3 * cos(i * 1.7), 8 + i % 5}, spheres[i].radius = 0.6 + i % 3 * 0.25;
    double total = 0;
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++) {
            Vector way = unit((Vector){(double)column / SIDE - 0.5, (double)row / SIDE - 0.5, 1});
            total += pow(trace((Vector){0}, way, 4), 1 / 2.2);
        }
    printf("%a\n", total);
}
