// Compresses made-up text with LZ77 and hash chains, expands it again, and compares.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 1 << 20, WINDOW = 1 << 15, LONGEST = 130 };
static unsigned char text[SIZE + LONGEST], packed[2 * SIZE], again[SIZE + LONGEST];
static int head[WINDOW], previous[WINDOW];

static int remember(int at) {
    unsigned hash = (text[at] << 16 | text[at + 1] << 8 | text[at + 2]) * 2654435761u >> 17;
    previous[at % WINDOW] = head[hash];
    head[hash] = at;
    return previous[at % WINDOW];
}

static int pack(void) {
    int size = 0;
    memset(head, -1, sizeof head);
    for (int at = 0; at < SIZE;) {
        int best = 2, distance = 0, tries = 32;
        for (int from = remember(at); from >= 0 && at - from < WINDOW && tries--; from = previous[from % WINDOW]) {
            int length = 0;
            while (length < LONGEST && text[from + length] == text[at + length]) length++;
            if (length > best) best = length, distance = at - from;
        }
        if (!distance) {
            packed[size++] = text[at++];
            continue;
        }
        packed[size++] = 128 + best - 3, packed[size++] = distance, packed[size++] = distance >> 8;
        for (at++; --best && at < SIZE; at++) remember(at);
    }
    return size;
}

static void unpack(int size) {
    unsigned char *to = again;
    for (unsigned char *from = packed; from < packed + size; from++) {
        if (*from < 128) {
            *to++ = *from;
            continue;
        }
        for (int length = *from - 125, distance = from[1] | from[2] << 8; length--; to++) *to = to[-distance];
        from += 2;
    }
}

int main(int argc, char **argv) {
    unsigned seed = 1, total = 0;
    for (int round = argc > 1 ? atoi(argv[1]) : 20; round > 0; round--) {
        for (int at = 0; at < SIZE; text[at++] = ' ') {
            seed = seed * 1664525 + 1013904223;
            for (unsigned word = (seed >> 22) * (seed >> 26) * 40503 + 7; word && at < SIZE - 1; word /= 23) text[at++] = 'a' + word % 23;
        }
        int size = pack();
        unpack(size);
        if (memcmp(text, again, SIZE)) return 1;
        total += size;
    }
    printf("%u\n", total);
}
