// What a C compiler lowers differently for each target, or turns into intrinsics and vectors.
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define OPAQUE __attribute__((noinline))

struct large { long long items[9]; char tag; };
struct floats { float x, y, z; };
struct mixed { int whole; double real; };

static _Thread_local int thread_value = 3;
static atomic_int counter;
static jmp_buf place;

__attribute__((constructor)) static void start(void) { thread_value += 4; }

OPAQUE struct large bump(struct large value, int step) {
    for (int i = 0; i < 9; i++) value.items[i] += step * i;
    value.tag++;
    return value;
}

OPAQUE struct floats scale(struct floats value, float by) {
    return (struct floats){value.x * by, value.y * by, value.z * by};
}

OPAQUE double sum(int count, ...) {
    va_list list;
    va_start(list, count);
    double total = 0;
    while (count--) {
        total += va_arg(list, int);
        total += va_arg(list, double);
        total += va_arg(list, struct mixed).real;
        total += va_arg(list, struct large).items[8];
    }
    va_end(list);
    return total;
}

OPAQUE void say(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vprintf(format, list);
    va_end(list);
}

OPAQUE int variable_arrays(int count) {
    int total = 0;
    for (int size = 1; size < count; size++) {
        int items[size];
        for (int i = 0; i < size; i++) items[i] = i * size;
        total += items[size / 2];
    }
    return total;
}

OPAQUE int interpret(const char *code) {
    static void *const steps[] = {&&add, &&triple, &&flip, &&end};
    int value = 1;
    goto *steps[*code++ - 'a'];
add:
    value += 1;
    goto *steps[*code++ - 'a'];
triple:
    value *= 3;
    goto *steps[*code++ - 'a'];
flip:
    value ^= 5;
    goto *steps[*code++ - 'a'];
end:
    return value;
}

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(int one, char **arguments) {
    struct large large = bump(bump((struct large){{1, 2, 3}, 'a'}, one), 5);
    struct floats floats = scale((struct floats){1, 2, 3}, one + 0.5f);
    struct mixed mixed = {one, 0.25};
    say("%lld %c %g %g %s %d %d %d %d\n", large.items[8], large.tag, floats.x, floats.z, "text", 6, 7, 8, 9);
    say("%g\n", sum(3, 1, 2.0, mixed, large, 4, 5.0, mixed, large, 7, 8.0, mixed, large));
    say("%d %d\n", variable_arrays(one + 20), interpret("abbcabd"));

    int *numbers = malloc(200 * sizeof(int)), greatest = 0;
    short halves[200];
    unsigned random = one;
    long long product = 0;
    for (int i = 0; i < 200; i++) {
        random = random * 1664525 + 1013904223;
        numbers[i] = random >> 12;
        halves[i] = random >> 7;
    }
    for (int i = 0; i < 200; i++) {
        product += numbers[i] * (long long)halves[i];
        greatest = abs(halves[i]) > greatest ? abs(halves[i]) : greatest;
    }
    qsort(numbers, 200, sizeof(int), compare);
    say("%lld %d %d %d\n", product, greatest, numbers[100], __builtin_popcount(random) + __builtin_clz(random));
    say("%.12g %g %g\n", sin(one) + pow(2.5, one + 0.5), floor(-one * 2.5), fmod(random, 7.5));

    if (!setjmp(place)) {
        atomic_fetch_add(&counter, 5);
        longjmp(place, 1);
    }
    say("%d %d\n", counter, thread_value);
    return 0;
}
