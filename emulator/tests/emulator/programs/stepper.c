// Runs one instruction after another under a reference emulator, each from a given state.
//
// A state is loaded by returning from a signal handler, and the next signal saves it: the instruction stands
// in a page of undefined ones, so wherever it goes, one follows. States come on stdin and go to stdout.

#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#define CODE ((char *)0x10000000)
#define INSTRUCTION (CODE + 0x800)
#define DATA ((char *)0x20000000)
#define WINDOW (DATA + 0x800)

// As `State` in reference.rs.
static struct {
    uint64_t instruction, signal, pc, flags, float_control, float_status, float_mode, general[32], vector[64];
    char memory[512];
} state;

#define COPY(ours, theirs) (load ? (void)((theirs) = (ours)) : (void)((ours) = (theirs)))

static void exchange(ucontext_t *context, int load) {
    mcontext_t *machine = &context->uc_mcontext;
#ifdef __aarch64__
    struct { uint64_t header; uint32_t status, control; uint64_t vector[64]; } *unit = (void *)machine->__reserved;
    for (int i = 0; i < 31; i++) COPY(state.general[i], machine->regs[i]);
    for (int i = 0; i < 64; i++) COPY(state.vector[i], unit->vector[i]);
    COPY(state.general[31], machine->sp);
    COPY(state.pc, machine->pc);
    COPY(state.flags, machine->pstate);
    COPY(state.float_control, unit->control);
    // FPMR has a record of its own, if the emulator has that register.
    for (struct { uint32_t kind, size; uint64_t value; } *record = (void *)unit; record->size; record = (void *)record + record->size)
        if (record->kind == 0x46504d52) COPY(state.float_mode, record->value);
#else
    struct { uint64_t header, vector[32]; uint32_t status; } *unit = (void *)context->uc_regspace;
    for (int i = 0; i < 15; i++) COPY(state.general[i], (&machine->arm_r0)[i]);
    for (int i = 0; i < 32; i++) COPY(state.vector[i], unit->vector[i]);
    COPY(state.pc, machine->arm_pc);
    COPY(state.flags, machine->arm_cpsr);
#endif
    COPY(state.float_status, unit->status);
    memcpy(load ? WINDOW : state.memory, load ? state.memory : WINDOW, sizeof state.memory);
}

static void next(int signal, siginfo_t *info, void *context) {
    if (signal != SIGUSR1) {
        state.signal = signal;
        exchange(context, 0);
        fwrite(&state, sizeof state, 1, stdout);
    }
    if (fread(&state, sizeof state, 1, stdin) != 1) exit(0);
    memcpy(INSTRUCTION, &state.instruction, 4);
    __builtin___clear_cache(INSTRUCTION, INSTRUCTION + 4);
    exchange(context, 1);
}

int main(void) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    uint32_t *code = mmap(CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    mmap(DATA, 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
    for (int i = 0; i < 1024; i++) code[i] = sizeof(long) == 8 ? 0 : 0xe7fedefe;
    // A stack pointer that fell in here would be taken for the handler's own, and small values are common.
    void *stack = mmap(NULL, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = 1 << 17}, NULL);
    struct sigaction action = {.sa_sigaction = next, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (int *signal = (int[]){SIGUSR1, SIGILL, SIGSEGV, SIGBUS, SIGTRAP, 0}; *signal; signal++)
        sigaction(*signal, &action, NULL);
    return raise(SIGUSR1);
}
