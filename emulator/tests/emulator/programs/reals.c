// Prints what a C library makes of `long double`, of rounding modes and of the errors of mathematics.

#define _GNU_SOURCE
#include <complex.h>
#include <errno.h>
#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (int)(sizeof array / sizeof *array)

static volatile long double third = 1.0L / 3, seven = 7;
static volatile double one = 1, three = 3;

static void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

static void text(void) {
    long double values[] = {0, -2.5, third, 1e30L / seven, LDBL_MAX, LDBL_MIN, LDBL_TRUE_MIN, INFINITY};
    for (int i = 0; i < COUNT(values); i++)
        printf("%.40Le %Lg %La %.3La %12.2Lf\n", values[i], values[i], values[i], values[i], fminl(values[i], 1e40L));
    say("%d %Lg %g %Lg %Lg %Lg %Lg %Lg %Lg %d %Lg %.25Lg\n", 1, 2.L, 3., 4.L, 5.L, 6.L, 7.L, 8.L, 9.L, 10, 11.L, third);
    const char *texts[] = {"0.1", "1e-400", "1e400", "0x.8", "1.00000005960464477539062501", "-nan", "1e99999999999", "0e9999"};
    for (int i = 0; i < COUNT(texts); i++) {
        long double read;
        sscanf(texts[i], "%Lf", &read);
        printf("%La %La %a ", read, strtold(texts[i], 0), strtof(texts[i], 0));
        errno = 0, strtod(texts[i], 0);
        printf("%d\n", errno);
    }
}

static void arithmetic(void) {
    printf("%La %La %La %La ", third + seven, third - seven, third * seven, third / seven);
    printf("%d%d%d%d ", third < seven, third >= seven, third == third, third != NAN);
    printf("%a %a %d %lld %u ", (double)third, (float)third, (int)-seven, (long long)(seven * 1e15), (unsigned)seven);
    printf("%La %La %La\n", (long double)three, (long double)(long long)-three, (long double)(unsigned)three);
}

static void functions(void) {
    long double (*unary[])(long double) = {
        sqrtl, cbrtl, expl, exp2l, expm1l, logl, log2l, log10l, log1pl, sinl, cosl, tanl, asinl, acosl, atanl,
        sinhl, coshl, tanhl, asinhl, acoshl, atanhl, floorl, ceill, roundl, rintl, truncl, fabsl, logbl,
    };
    long double (*binary[])(long double, long double) = {powl, atan2l, hypotl, fmodl, remainderl, fmaxl, fdiml, copysignl};
    long double values[] = {0, third, -0.75, 1, 2.5, -3, 1e-30L, 1e10, INFINITY};
    // A library may be out in the last digits, and chooses the sign of a NaN.
#define SHOW(value) isnan(value) ? printf("nan ") : printf("%.*Lg ", LDBL_DIG - 3, value)
    for (int i = 0; i < COUNT(unary); i++, puts(""))
        for (int j = 0; j < COUNT(values); j++) SHOW(unary[i](values[j]));
    for (int i = 0; i < COUNT(binary); i++, puts(""))
        for (int j = 0; j < COUNT(values); j++) SHOW(binary[i](values[j], values[(j * 4 + 5) % 9]));
    int exponent;
    long double whole, fraction = frexpl(seven, &exponent), rest = modfl(seven / 2, &whole);
    printf("%Lg %d %Lg %Lg %Lg %La %ld %d\n", fraction, exponent, rest, whole, ldexpl(seven, 3), nextafterl(1, 2), lroundl(2.5), ilogbl(seven));
    printf("%.12g %.12g %.12g %.5g %a %g\n", erf(0.5), tgamma(5.5), lgamma(20), erfcf(1), nextafterf(1, 0), remainder(7, 2));
    double complex z = -3 + 4 * I, results[] = {csqrt(z), cexp(z), clog(z), cpow(z, z), csin(z), ccos(z), csqrtf(z), cabsf(z)};
    for (int i = 0; i < COUNT(results); i++) printf("%.5g %.5g, ", creal(results[i]), cimag(results[i]));
}

static void errors(void) {
    double (*functions[])(double) = {sqrt, log, log, exp, exp, acos, sin};
    double arguments[] = {-1, 0, 2, 1000, -1000, 2, INFINITY};
    for (int i = 0; i < COUNT(functions); i++) {
        errno = 0, feclearexcept(FE_ALL_EXCEPT);
        functions[i](arguments[i]);
        printf("%d %x, ", errno, fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT));
    }
}

static void modes(void) {
    int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (int i = 0; i < COUNT(modes); i++) {
        printf("\n%d ", fesetround(modes[i]));
        printf("%d %a %La %a %g %ld ", fegetround() == modes[i], one / three, third / seven, sqrt(three), rint(-2.5), lrint(2.5));
        printf("%.2f %.1e %a", -0.125, 1.0 / 3, strtod("0.1", 0));
    }
    fenv_t saved;
    fexcept_t flags;
    feclearexcept(FE_ALL_EXCEPT), feraiseexcept(FE_DIVBYZERO), fesetround(FE_UPWARD);
    fegetexceptflag(&flags, FE_ALL_EXCEPT), feholdexcept(&saved);
    printf("\n%x ", fetestexcept(FE_DIVBYZERO));
    fesetenv(FE_DFL_ENV), feraiseexcept(FE_INVALID), feupdateenv(&saved);
    printf("%x %d ", fetestexcept(FE_DIVBYZERO | FE_INVALID), fegetround() == FE_UPWARD);
    fesetexceptflag(&flags, FE_INVALID);
    printf("%x %d\n", fetestexcept(FE_DIVBYZERO | FE_INVALID), fesetround(12345) != 0);
}

int main(void) { text(), arithmetic(), functions(), errors(), modes(); }
