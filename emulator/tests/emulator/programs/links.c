// Looks at a folder that has `tree/a/file`, `kept/file`, and in `tree` the links `out` to `../kept` and `lost` to nothing.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int seen[8];
static int count(const char *path, const struct stat *status, int kind, struct FTW *place) { return !++seen[kind]; }

int main(void) {
    const char *paths[] = {"tree/out", "tree/out/", "tree/lost", "tree/a", "tree/a/file", "tree/a/file/"};
    for (int index = 0; index < 6; index++) {
        struct stat own = {0}, followed = {0};
        char target[5] = "";
        const char *path = paths[index], *real = realpath(path, 0);
        printf("%s: %d %d", path, lstat(path, &own), stat(path, &followed));
        printf(" %o %o %d", own.st_mode >> 12, followed.st_mode >> 12, own.st_ino == followed.st_ino);
        printf(" %d %s %s", (int)readlink(path, target, 4), target, real ? strrchr(real, '/') : "none");
        printf(" %d\n", open(path, O_RDONLY | O_NOFOLLOW) < 0 ? errno : 0);
    }
#ifndef BUILT_IN
    nftw("tree", count, 8, FTW_PHYS);
    printf("%d %d %d\n", seen[FTW_F], seen[FTW_D], seen[FTW_SL]);
#endif
    return 0;
}
