// Prints what signal handlers see, so that two emulators can be compared.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t count;
static char own_stack[1 << 16], *page;
static sigjmp_buf place;

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    sigaction(number, &(struct sigaction){.sa_sigaction = handler, .sa_flags = flags | SA_SIGINFO}, 0);
}

static int is_blocked(int number) {
    sigset_t set;
    sigprocmask(SIG_BLOCK, 0, &set);
    return sigismember(&set, number);
}

static void plain(int number) { printf("plain %d, blocked %d\n", number, is_blocked(number)); }
static void tick(int number) { count += 0.5 * number > 1; }
static void leave(int number) { siglongjmp(place, number); }
static void last(int number) { printf("aborted with %d\n", number), exit(9); }

static void informed(int number, siginfo_t *info, void *context) {
    char local;
    int is_on_own_stack = &local > own_stack && &local < own_stack + sizeof own_stack;
    printf("informed %d, blocked %d, stack %d\n", info->si_signo, is_blocked(number), is_on_own_stack);
}

static void mend(int number, siginfo_t *info, void *context) {
    printf("fault %d, code %d, at %td\n", number, info->si_code, (char *)info->si_addr - page);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void masks(void) {
    sigset_t set, none;
    sigemptyset(&set), sigemptyset(&none), sigaddset(&set, SIGUSR1);
    printf("%d\n", signal(SIGUSR1, plain) == SIG_DFL);
    raise(SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, 0);
    raise(SIGUSR1), sigpending(&set);
    printf("pending %d\n", sigismember(&set, SIGUSR1));
    int result = sigsuspend(&none);
    printf("%d %d, blocked %d\n", result, errno == EINTR, is_blocked(SIGUSR1));
    raise(SIGUSR1), sigprocmask(SIG_UNBLOCK, &set, 0);
    printf("%d %d\n", signal(SIGUSR1, SIG_IGN) == plain, signal(SIGKILL, plain) == SIG_ERR);
    sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, 0);
    handle(SIGUSR2, informed, SA_ONSTACK), kill(getpid(), SIGUSR2);
    handle(SIGUSR2, informed, SA_NODEFER | SA_RESETHAND), kill(getpid(), SIGUSR2);
    printf("%d\n", signal(SIGUSR2, SIG_DFL) == SIG_DFL);
}

// The handler interrupts the loop anywhere, and has to leave its registers as they were.
static void timers(void) {
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 101}, {0, 101}}, 0);
    double sum = 0;
    unsigned turns = 0;
    for (; count < 20; turns++) sum += turns % 3 ? 1.5 : 0;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, 0);
    printf("%d\n", sum == 1.5 * (turns - (turns + 2) / 3));
    ualarm(20000, 0);
    printf("%d\n", pause());
    ualarm(20000, 0);
    printf("%d\n", sleep(5) >= 4);
    printf("%d\n", poll(0, 0, 1));
    alarm(7);
    printf("%d\n", alarm(0));
}

static void queued(int number, siginfo_t *info, void *context) {
    printf("signal %d, code %d, value %d\n", number - SIGRTMIN, info->si_code, info->si_code == SI_QUEUE ? info->si_int : 0);
}

static void queues(void) {
    sigset_t set;
    siginfo_t info;
    sigemptyset(&set), sigaddset(&set, SIGRTMIN), sigaddset(&set, SIGRTMIN + 1);
    handle(SIGRTMIN, queued, 0), sigprocmask(SIG_BLOCK, &set, 0);
    for (int value = 1; value < 4; value++) sigqueue(getpid(), SIGRTMIN, (union sigval){value});
    printf("%d ", sigwaitinfo(&set, &info) - SIGRTMIN);
    printf("%d %d\n", info.si_int, info.si_pid == getpid());
    sigprocmask(SIG_UNBLOCK, &set, 0), raise(SIGRTMIN), kill(getpid(), SIGRTMIN), sigprocmask(SIG_BLOCK, &set, 0);
    printf("%d ", sigtimedwait(&set, 0, &(struct timespec){0, 1000}));
    printf("%d\n", errno == EAGAIN);
    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN + 1, .sigev_value = {8}}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, 0);
    sigwaitinfo(&set, &info);
    printf("%d %d %d\n", info.si_code, info.si_int, timer_delete(timer));
}

static int ends[2];
static void feed(int number, siginfo_t *info, void *context) { write(ends[1], "fed", 3); }

static void pipes(void) {
    char text[8] = "";
    pipe(ends);
    for (int flags = 0; flags <= SA_RESTART; flags += SA_RESTART) {
        handle(SIGALRM, feed, flags), ualarm(50000, 0);
        printf("%zd ", read(ends[0], text, 2));
        printf("%zd %s\n", read(ends[0], text, 7), text);
    }
    fd_set readable = {0}, writable = {0};
    FD_SET(ends[0], &readable), FD_SET(ends[1], &writable);
    printf("%d ", select(ends[1] + 1, &readable, &writable, 0, 0));
    printf("%d %d ", FD_ISSET(ends[0], &readable), FD_ISSET(ends[1], &writable));
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    printf("%zd ", read(ends[0], text, 1));
    printf("%d ", errno == EAGAIN);
    close(ends[1]);
    struct pollfd entry = {ends[0], POLLIN};
    printf("%d ", poll(&entry, 1, -1));
    printf("%x %zd\n", entry.revents, read(ends[0], text, 1));
    pipe(ends), close(ends[0]), signal(SIGPIPE, plain);
    printf("%zd\n", write(ends[1], "", 1));
}

static void faults(void) {
    page = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, mend, 0);
    ((volatile char *)page)[5] = 7;
    signal(SIGSEGV, leave);
    int number = sigsetjmp(place, 1);
    if (!number) count = *(volatile int *)8;
    printf("%d %d %d\n", page[5], number, is_blocked(SIGSEGV));
}

int main(void) {
    masks(), timers(), queues(), pipes(), faults();
    signal(SIGABRT, last);
    abort();
}
