// Prints what signal handlers see, so that two emulators can be compared.

#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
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
    masks(), timers(), faults();
    signal(SIGABRT, last);
    abort();
}
