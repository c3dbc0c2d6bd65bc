// Prints what Linux's system calls give, so that two emulators can be compared.

#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define SHOW(call) do { errno = 0; long result = (long)(call); printf("%s = %ld, %d\n", #call, result, errno); } while (0)

static __thread int own = 7;

static void files(void) {
    char text[16] = "";
    struct stat status;
    SHOW(mkdir("folder", 0777));
    SHOW(mkdir("folder", 0777));
    int file = open("folder/a", O_RDWR | O_CREAT | O_EXCL, 0666), copy = dup(file);
    SHOW(writev(file, (struct iovec[]){{"hello ", 6}, {"world", 5}}, 2));
    SHOW(lseek(copy, 0, SEEK_CUR));
    SHOW(pwrite(file, "W", 1, 6));
    SHOW(pread(file, text, 15, 4));
    SHOW(ftruncate(file, 8));
    SHOW(fstat(file, &status) + status.st_size + S_ISREG(status.st_mode));
    SHOW(((char *)mmap(0, 8, PROT_READ, MAP_PRIVATE, file, 0))[6]);
    SHOW(fcntl(file, F_GETFL) & O_ACCMODE);
    SHOW(close(file));
    SHOW(read(file, text, 1));
    SHOW(write(copy, (void *)8, 1));
    SHOW(rename("folder/a", "folder/b"));
    SHOW(access("folder/a", F_OK));
    SHOW(open("folder/b/c", O_RDONLY));
    SHOW(rmdir("folder"));
    struct dirent **entries;
    for (int count = scandir("folder", &entries, 0, alphasort), i = 0; i < count; i++) puts(entries[i]->d_name);
    SHOW(chdir("folder/b"));
    SHOW(chdir("folder"));
    SHOW(truncate("b", 3) + chmod("b", 0644) + stat("../folder/b", &status) + status.st_size);
    puts(strrchr(getcwd(0, 0), '/'));
    SHOW(chdir(".."));
    SHOW(unlink("folder/b"));
    char name[300];
    for (int i = 0; i < 400; i++) sprintf(name, "folder/%0200d", i), close(creat(name, 0644));
    DIR *folder = opendir("folder");
    for (struct dirent *entry; (entry = readdir(folder));) unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    SHOW(rmdir("folder"));
    puts(text);
}

static void memory(void) {
    char *pages = mmap(0, 3 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    strcpy(pages + 4094, "across");
    pages = mremap(pages, 3 << 12, 1 << 24, MREMAP_MAYMOVE);
    puts(pages + 4094);
    SHOW(madvise(pages + 4096, 4096, MADV_DONTNEED));
    puts(pages + 4094);
    SHOW(munmap(pages + 1, 4096));
    SHOW(mprotect(pages, 4096, PROT_READ));
    char *end = sbrk(8192);
    end[8191] = 1, sbrk(-8192), sbrk(8192);
    SHOW(end[8191]);
}

static void signals(void) {
    signal(SIGUSR2, SIG_IGN);
    SHOW(raise(SIGUSR2));
    SHOW(signal(SIGUSR2, SIG_DFL) == SIG_IGN);
}

int main(void) {
    struct timespec before, after;
    files(), memory(), signals();
    clock_gettime(CLOCK_MONOTONIC, &before), usleep(2000), clock_gettime(CLOCK_MONOTONIC, &after);
    SHOW((after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec - before.tv_nsec >= 2000000);
    SHOW(syscall(1234));
    return own;
}
