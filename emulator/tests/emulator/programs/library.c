// Prints what the usual functions of the C library give, so that two libraries can be compared.

#define _GNU_SOURCE
#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

static void formats(void) {
    const char *whole[] = {"%d", "%5d", "%-5d|", "%05d", "%+d", "% d", "%.3d", "%.0d", "%x", "%#X", "%#o", "%u", "%hhd", "%hu", "%#8.3x"};
    int numbers[] = {0, 7, -42, 300, 70000, -2147483647 - 1};
    for (int i = 0; i < 15; i++, puts(""))
        for (int j = 0; j < 6; j++, putchar(' ')) printf(whole[i], numbers[j]);
    const char *real[] = {"%f", "%.0f", "%#.0f", "%10.3f", "%-10.2f|", "%+010.2f", "%e", "%.2E", "%g", "%.10g", "%#g", "%G", "%a", "%.2a"};
    double reals[] = {0, -0.0, 0.5, 2.5, 1.0 / 3, 999999.25, 1e-5, 123456789.125, 1e21, 5e-324, INFINITY, NAN};
    for (int i = 0; i < 14; i++, puts(""))
        for (int j = 0; j < 12; j++, putchar(' ')) printf(real[i], reals[j]);
    printf("%s|%8s|%-8s|%.2s|%*d|%-*.*f|%c|%%|%p|%zu|%ld\n", "a", "bc", "de", "fgh", 4, 1, 8, 2, 2.5, 'x', (void *)0x10, sizeof(long), -1L);
    say("%d %lld %f %d %llx %g %s %d %d %d %f %f %f %f %f %f %f %lld\n", 1, -2LL << 40, 3.5, 4, 5ULL << 60, 6.25, "7", 8, 9, 10, 1., 2., 3., 4., 5., 6., 7., 8LL);
    char text[8];
    printf("%d %s ", snprintf(text, sizeof text, "%s", "longer than that"), text);
    printf("%d %s\n", sprintf(text, "%03d", 5), text);
}

static void input(void) {
    int a, b, used;
    char word[16], rest[32], letter;
    double real;
    float single;
    long long wide;
    printf("%d ", scanf("%d,%i %15s %lf %c", &a, &b, word, &real, &letter));
    printf("%d %d %s %g %c\n", a, b, word, real, letter);
    printf("[%s] ", fgets(rest, sizeof rest, stdin));
    ungetc(getchar() + 1, stdin);
    printf("%d ", scanf("%[a-z]%*s", word));
    printf("%s %d ", word, scanf("%d", &a));
    printf("%d\n", feof(stdin) != 0);
    printf("%d ", sscanf("12345 ff 1e2 -9000000000 x", "%3d%*d %x %f %lld%n %d", &a, &b, &single, &wide, &used, &a));
    printf("%d %d %g %lld %d\n", a, b, single, wide, used);
}

static void numbers(void) {
    const char *texts[] = {"  -12abc", "0x1f", "017", "+", "99999999999999999999", "-99999999999999999999", "1.5e3x", ".5", "inf", "0x1.8p1", "1e"};
    for (int i = 0; i < 11; i++) {
        char *end, *other;
        errno = 0;
        long number = strtol(texts[i], &end, 0);
        int error = errno;
        double real = strtod(texts[i], &other);
        printf("%ld %d %d %g %d %llu\n", number, (int)(end - texts[i]), error, real, (int)(other - texts[i]), strtoull(texts[i], 0, 16));
    }
    int exponent;
    double part, fraction = frexp(48, &exponent), rest = modf(-2.75, &part);
    printf("%d %d %g %g %d %g %g %g %ld\n", atoi(" 42"), abs(-3), atof("2.5"), fraction, exponent, rest, part, ldexp(3, 4), lround(-2.5));
    printf("%.12g %.12g %.12g %.12g %.12g %g %g %.5g\n", sqrt(2), pow(2, 0.3), sin(1), log(10), atan2(1, -2), floor(-1.5), fmod(7, -3), expf(1));
    div_t both = div(-7, 2);
    ldiv_t wider = ldiv(9, 4);
    srand(3);
    printf("%d %d %ld %ld %d\n", both.quot, both.rem, wider.quot, wider.rem, rand());
}

static int compare(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }

static void strings(void) {
    char text[64], *words[8], *key = "fig";
    int count = 0;
    strncat(strcat(strcpy(text, "pear, fig"), ",,apple "), "plum tree", 4);
    printf("%zu %s %s %s %zu %zu\n", strlen(text), strchr(text, 'f'), strrchr(text, 'p'), strstr(text, "app"), strspn(text, "aep"), strcspn(text, ","));
    for (char *word = strtok(text, ", "); word; word = strtok(0, ", ")) words[count++] = strdup(word);
    qsort(words, count, sizeof *words, compare);
    printf("%d:", (int)((char **)bsearch(&key, words, count, sizeof *words, compare) - words));
    for (int i = 0; i < count; free(words[i++])) printf(" %s", words[i]);
    memmove((char *)memcpy(memset(text, 0, sizeof text), "abcdef", 6) + 2, text, 6);
    printf(" %s %d %d %s %s\n", text, memcmp("ab", "ac", 2) < 0, strncmp("abc", "abd", 2), (char *)memchr(text, 'd', 8), strerror(ENOENT));
    char *rest;
    printf("%s ", strtok_r(strcpy(text, "a:b"), ":", &rest));
    printf("%s\n", strtok_r(0, ":", &rest));
    for (int c = 0; c < 128; c += 9) printf("%d%d%d%d%d%d ", !!isalpha(c), !!isdigit(c), !!isspace(c), !!ispunct(c), !!(isupper)(c), toupper(c));
    int *grown = calloc(4, sizeof(int));
    grown[3] = 9;
    grown = realloc(grown, 1 << 20);
    printf("%d %d\n", grown[0], grown[3]);
}

static void files(void) {
    char line[32] = "";
    FILE *file = fopen("scratch", "w+");
    fprintf(file, "one %d\n", 1), fputs("two\n", file), fwrite("three", 1, 5, file);
    printf("%ld ", ftell(file));
    rewind(file);
    printf("%s", fgets(line, sizeof line, file));
    fseek(file, -3, SEEK_END);
    printf("%zu %.3s ", fread(line, 1, 10, file), line);
    printf("%d ", fgetc(file));
    printf("%d ", fclose(file));
    printf("%d ", remove("scratch"));
    printf("%d ", fopen("scratch", "r") == 0);
    printf("%d\n", errno);
}

static void things_that_last(void) {
    time_t start = 0;
    char *missing = strerror(ENOENT), *locale = setlocale(LC_ALL, 0), *date = ctime(&start), text[400];
    printf("%s, %s, %s, %s", missing, strerror(EACCES), locale, date);
    memset(text, 'a', sizeof text);
    for (int at = 60; at < 390; at += 97) {
        strcpy(text + at, "needle");
        printf("%d %d ", (int)(strstr(text, "aneedle") - text), strstr(text, "needles") == 0);
        memset(text, 'a', sizeof text);
    }
    mkdir("inner", 0777), chdir("inner");
    FILE *file = fopen("scratch", "w+");
    fputs("ab", file), rewind(file), fgetc(file), ungetc('z', file);
    printf("%ld ", ftell(file));
    printf("%c ", fgetc(file));
    while (fgetc(file) != EOF) {}
    printf("%ld ", ftell(file));
    printf("%d ", feof(file) != 0);
    fclose(file), chdir("..");
    printf("%d\n", remove("inner/scratch"));
}

static void streams(void) {
    char *text, *rest, *line = 0;
    size_t room = 0;
    printf("%d ", asprintf(&text, "a,,%d", 12));
    for (rest = text; rest;) printf("[%s]", strsep(&rest, ","));
    FILE *file = fopen("scratch", "w");
    dprintf(fileno(file), "x;y %d", 7), fclose(file);
    printf(" %d ", freopen("scratch", "r", stdin) == stdin);
    printf("%zd ", getdelim(&line, &room, ';', stdin));
    printf("%s %c\n", line, getchar());
}

static void helpers(void) {
    static volatile double _Complex x = __builtin_complex(3.0, -2.0), y = __builtin_complex(0.5, 4.0);
    static volatile double _Complex far = __builtin_complex((double)INFINITY, (double)NAN);
    static volatile float _Complex small = __builtin_complex(1.5f, 2.0f), other = __builtin_complex(2.0f, 1.0f);
    double _Complex results[] = {x / y, y / x, x * far, x / far, far / y, small / other};
    for (int i = 0; i < 6; i++) printf("%g %g, ", __real__ results[i], __imag__ results[i]);
    static volatile long long large = -1234567890123;
    static volatile float fraction = 3e10f;
    printf("%g %lld\n", (float)large, (long long)fraction);
}

static void more_strings(void) {
    char text[32] = "Hello, World";
    printf("%s %s %s %s ", strcasestr(text, "wor"), (char *)memrchr(text, 'l', 8), (char *)memmem(text, 12, "o, ", 3), strchrnul(text, 'z'));
    printf("%td %td ", stpncpy(text, "ab", 4) - text, (char *)memccpy(text, "x:y", ':', 3) - text);
    printf("%s %s %5ls|%lc %d\n", text, strerror(EPIPE), L"wide", L'w', ffs(48));
    char *word;
    sscanf("made here", "%ms", &word);
    unsigned seed = 5;
    srand48(9);
    lldiv_t both = lldiv(-1LL << 40, 7);
    printf("%s %d %.9f %lld %lld\n", word, rand_r(&seed), drand48(), both.quot, both.rem);
    static atomic_int counter = 5;
    int expected = 7;
    printf("%d ", atomic_fetch_add(&counter, 2));
    printf("%d ", atomic_compare_exchange_strong(&counter, &expected, 1));
    printf("%d\n", atomic_exchange(&counter, 0));
    FILE *file = tmpfile();
    fpos_t position;
    fputs("ab", file), fgetpos(file, &position), fputs("cd", file), fsetpos(file, &position);
    printf("%c\n", fgetc(file));
}

static void dates(void) {
    char text[200];
    struct tm date = *gmtime(&(time_t){951827696});
    strftime(text, sizeof text, "%a %A %b %B %c|%C %d %D %e %F %H %I %j %m %M %p %r %R %S %T %u %U %V %w %W %x %X %y %Y %z %%", &date);
    printf("%s %s", text, asctime(&date));
    date.tm_mon += 13, date.tm_mday -= 100, date.tm_sec = -5;
    printf("%ld ", (long)timegm(&date));
    printf("%d %d %d %d %zu\n", date.tm_year, date.tm_mday, date.tm_wday, date.tm_yday, strftime(text, 3, "%Y", &date));
}

static void environment(void) {
    setenv("NAME", "first", 1), setenv("NAME", "second", 0), putenv("OTHER=third");
    printf("%s %s ", getenv("NAME"), getenv("OTHER"));
    unsetenv("NAME");
    printf("%d\n", !getenv("NAME"));
    char *arguments[] = {"program", "-ab", "one", "file", "-cx", "-z", "more", "-b2", "--", "-a", 0};
    for (int letter; (letter = getopt(10, arguments, ":ab:c::")) != -1;) printf("%c %s, ", letter, optarg ? optarg : "");
    while (optind < 10) printf("%s ", arguments[optind++]);
    printf("%c\n", optopt);
}

static void system_services(void) {
    struct stat named, opened;
    FILE *file = fopen("sized", "w+");
    fputs("12345", file), fflush(file), stat("./sized", &named), fstat(fileno(file), &opened);
    char *mapped = mmap(0, 5, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    printf("%d %d %d %.5s ", (int)named.st_size, (int)opened.st_size, S_ISREG(named.st_mode), mapped);
    printf("%d %s ", munmap(mapped, 5), strrchr(realpath("./sized", 0), '/'));
    printf("%d %ld %d ", stat("", &named), sysconf(_SC_PAGESIZE), syscall(SYS_getpid) == getpid());
    pthread_key_t key;
    pthread_key_create(&key, 0), pthread_setspecific(key, "kept");
    puts(pthread_getspecific(key)), fclose(file), remove("sized");
}

static sigjmp_buf before_abort;
static void caught(int number) { printf("caught %d\n", number); }
static void escape(int number) { siglongjmp(before_abort, number); }

static void signals(void) {
    signal(SIGINT, caught), signal(SIGALRM, caught);
    printf("%d\n", raise(SIGINT));
    alarm(9);
    printf("%d\n", alarm(0));
    struct sigaction action = {.sa_handler = escape}, old;
    sigaction(SIGABRT, &action, 0), sigaction(SIGINT, 0, &old);
    for (volatile int round = 0; round < 2; round++)
        if (!sigsetjmp(before_abort, 1)) abort();
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGINT), sigprocmask(SIG_BLOCK, &set, 0), raise(SIGINT);
    printf("%d %d\n", old.sa_handler == caught, sigismember(&set, SIGINT));
    sigprocmask(SIG_UNBLOCK, &set, 0);
}

static void numbered_arguments(void) {
    printf("%3$s %1$d %2$.1f %4$lld $%% %1$*5$d\n", 7, 2.5, "third", 1LL << 40, 4);
    say("%2$s %1$c\n", 'a', "b");
}

// The fields need not make a date.
static void date_fields(void) {
    char text[200];
    struct tm dates[] = {{.tm_mon = 4, .tm_wday = 3}, {60, 59, 23, 31, 11, 124, 2, 365}, {0, 0, 0, 1, 0, 121, 5, 0}};
    for (int index = 0; index < 3; index++) {
        strftime(text, sizeof text, "%B %A %F %T %Ey %Od %G-%V %g %U %W %u %-d %_m %^a %5Y %k %l %P %Q", &dates[index]);
        printf("%s %s", text, asctime(&dates[index]));
    }
    printf("%d %d\n", nanosleep(&(struct timespec){-1, 0}, 0), nanosleep(&(struct timespec){0, 2000000000}, 0));
}

static jmp_buf place;
static void leave(int depth) { depth ? leave(depth - 1) : longjmp(place, 5); }
static void last(void) { puts("at exit"); }

int main(int argc, char **argv) {
    printf("%d %s\n", argc, argv[1]);
    formats(), input(), numbers(), strings(), files(), streams(), things_that_last(), helpers();
    more_strings(), dates(), environment(), system_services(), signals();
    numbered_arguments(), date_fields();
    int code = setjmp(place);
    if (!code) leave(3);
    atexit(last);
    exit(code);
}
