// Plain integer code: shortest routes over a grid with a heap, sorted by the C library and printed to strings.
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 200, CELLS = SIDE * SIDE, STARTS = 40 };
typedef struct { int cost, cell; } Step;
static Step heap[4 * CELLS];
static int waiting, costs[CELLS];
static unsigned char heights[CELLS];

static void push(Step step) {
    int at = waiting++;
    for (; at && heap[(at - 1) / 2].cost > step.cost; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = step;
}

static Step pop(void) {
    Step first = heap[0], last = heap[--waiting];
    int at = 0;
    for (int child; (child = 2 * at + 1) < waiting; at = child) {
        child += child + 1 < waiting && heap[child + 1].cost < heap[child].cost;
        if (heap[child].cost >= last.cost) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void spread(int start) {
    for (int i = 0; i < CELLS; i++) costs[i] = INT_MAX;
    for (push((Step){costs[start] = 0, start}); waiting;) {
        Step step = pop();
        for (int side = 0; side < 4 && step.cost == costs[step.cell]; side++) {
            unsigned x = step.cell % SIDE + (side == 0) - (side == 1), y = step.cell / SIDE + (side == 2) - (side == 3);
            if (x >= SIDE || y >= SIDE) continue;
            int next = y * SIDE + x, cost = step.cost + 1 + abs(heights[next] - heights[step.cell]);
            if (cost < costs[next]) push((Step){costs[next] = cost, next});
        }
    }
}

static int by_cost(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void) {
    unsigned total = 0;
    char line[32];
    for (unsigned i = 0; i < CELLS; i++) heights[i] = i * 2246822519u >> 13 ^ i * i >> 7;
    for (int start = 0; start < STARTS; start++) {
        spread(start * 997);
        qsort(costs, CELLS, sizeof *costs, by_cost);
        for (int i = 0; i < CELLS; i += 50) total += snprintf(line, sizeof line, "%d: %d", i, costs[i]) * costs[i];
    }
    printf("%u\n", total);
}
