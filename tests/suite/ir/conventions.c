// Calls that each of x86-64's systems makes in its own way. It has no headers, so that it compiles for any.
typedef struct { long long quotient, remainder; } Wide;
typedef struct { long quotient, remainder; } Long;
typedef struct { long long a, b, c; } Large;
typedef struct { int whole; double part; } Mixed;
int printf(const char *, ...), vprintf(const char *, __builtin_va_list), sscanf(const char *, const char *, ...);
long double sqrtl(long double), strtold(const char *, char **), frexpl(long double, int *), modfl(long double, long double *);
Wide lldiv(long long, long long);
Long ldiv(long, long);
_Complex double csqrt(_Complex double);
_Complex float conjf(_Complex float);
int _setjmp(void *) __attribute__((returns_twice));
void _longjmp(void *, int);

#define NEXT(type) __builtin_va_arg(list, type)
#define APART __attribute__((noinline))

APART void say(const char *format, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, format);
    vprintf(format, list);
    __builtin_va_end(list);
}

APART Large gather(int rounds, __int128 start, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, start);
    Large sums = {start};
    while (rounds--) {
        Wide wide = NEXT(Wide);
        Mixed mixed = NEXT(Mixed);
        sums.a = sums.a * 3 + wide.quotient - wide.remainder + NEXT(int);
        sums.b = sums.b * 3 + mixed.whole + mixed.part + NEXT(long double);
        sums.c = sums.c * 3 + NEXT(Large).c;
    }
    __builtin_va_end(list);
    return sums;
}

APART int late(int a, int b, int c, int d, int e, int f, int g, char h, char i, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, i);
    int sum = a + f + g * 10 + h * 100 + i * 1000 + NEXT(int) * 10000;
    sum += NEXT(double);
    __builtin_va_end(list);
    return sum;
}

#define ROUND(n) (Wide){n * 7, n}, (Mixed){n, n * 2.0}, n, n * 4.0L, (Large){0, 0, n}
#define MANY "%d %g %ld %Lg %d %d %d %d %d %g\n", 1, 2.5, -3L, 4.5L, 5, 6, 7, 8, 9, 10.5

int (*volatile print)(const char *, ...) = printf;
volatile long double two = 2.25L;
volatile _Complex double z = -4;
volatile _Complex float y = 1 + 2.0fi;
// As large as an Intel Mac's `jmp_buf`, which is the smallest.
struct { _Alignas(16) int buffer[37]; volatile int after[32]; } jump;

int main(void) {
    printf(MANY);
    print(MANY);
    say(MANY);
    Large sums = gather(3, 5, ROUND(1), ROUND(2), ROUND(3));
    printf("%lld %lld %lld %d\n", sums.a, sums.b, sums.c, late(1, 2, 3, 4, 5, 6, 7, 8, 9, 3, 2.0));

    struct { long number; int after; long double real; } read = {0, 77};
    sscanf("-12 0.25", "%ld %Lf", &read.number, &read.real);
    printf("%ld %d %Lg\n", read.number, read.after, read.real);
    int power;
    long double whole, fraction = frexpl(two, &power), part = modfl(two, &whole);
    printf("%Lg %Lg %Lg %d %Lg %Lg\n", sqrtl(two), strtold("7.5", 0), fraction, power, whole, part);
    Wide wide = lldiv(-(1LL << 40) - 1, 2);
    Long narrow = ldiv(-7, 2);
    printf("%lld %lld %ld %ld\n", wide.quotient, wide.remainder, narrow.quotient, narrow.remainder);
    _Complex double root = csqrt(z) / z;
    _Complex float other = conjf(y) / y;
    printf("%g %g %g\n", __imag__ root, __real__ other, __imag__ other);
#ifdef __APPLE__
    if (!_setjmp(jump.buffer)) _longjmp(jump.buffer, 1);
#endif
    for (int i = 0; i < 32; i++) power += jump.after[i] != 0;
    printf("%d\n", power);
}
