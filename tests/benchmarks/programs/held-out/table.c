// Hashes keys with rounds of adding, rotating and exclusive or, and counts them in a table that grows.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEYS = 3000000, DISTINCT = 30011 };
typedef struct Entry { struct Entry *next; uint64_t hash; unsigned count; char key[]; } Entry;
static Entry **buckets;
static size_t room, used;

static uint64_t turn(uint64_t x, int n) { return x << n | x >> (64 - n); }

static void stir(uint64_t v[4]) {
    v[0] += v[1], v[1] = turn(v[1], 11) ^ v[0], v[2] += v[3], v[3] = turn(v[3], 19) ^ v[2];
    v[0] = turn(v[0], 32) + v[3], v[3] = turn(v[3], 23) ^ v[0], v[2] += v[1], v[1] = turn(v[1], 7) ^ v[2];
}

static uint64_t hash(const char *key, size_t length) {
    uint64_t v[4] = {length, 0x1234567, 0x89abcdef01, 0x13579bdf2468};
    for (size_t at = 0; at < length; at += 8) {
        uint64_t word;
        memcpy(&word, key + at, 8);
        v[3] ^= word, stir(v), stir(v), v[0] ^= word;
    }
    for (int i = 0; i < 4; i++) stir(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

static void grow(void) {
    size_t old_room = room;
    Entry **old = buckets;
    buckets = calloc(room = room ? 2 * room : 16, sizeof *buckets);
    for (size_t i = 0; i < old_room; i++)
        for (Entry *entry = old[i], *next; entry; entry = next) {
            Entry **head = &buckets[entry->hash & (room - 1)];
            next = entry->next, entry->next = *head, *head = entry;
        }
    free(old);
}

static unsigned count(const char *key) {
    if (used == room) grow();
    size_t length = strlen(key);
    uint64_t own = hash(key, length);
    Entry **link = &buckets[own & (room - 1)];
    while (*link && ((*link)->hash != own || strcmp((*link)->key, key))) link = &(*link)->next;
    if (!*link) *link = calloc(1, sizeof(Entry) + length + 1), (*link)->hash = own, strcpy((*link)->key, key), used++;
    return ++(*link)->count;
}

int main(void) {
    unsigned seed = 5, total = 0;
    for (int i = 0; i < KEYS; i++) {
        char key[40] = "/srv/pages/", *end = key + 11;
        seed = seed * 69069 + 1;
        for (unsigned name = (seed >> 8) % DISTINCT; name; name /= 5) *end++ = 'a' + name % 5;
        total += count(key);
    }
    printf("%zu %u\n", used, total);
}
