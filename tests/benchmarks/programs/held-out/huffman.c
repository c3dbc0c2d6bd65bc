// Compresses a made-up signal by moving bytes to the front and Huffman coding, and expands it again.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { SIZE = 1 << 18, ROUNDS = 40 };
static uint8_t signal[SIZE], ranks[SIZE], packed[2 * SIZE], again[SIZE];
static struct { int weight, parent, children[2]; } nodes[511];

static void move_to_front(const uint8_t *from, uint8_t *to, int undo) {
    uint8_t order[256];
    for (int i = 0; i < 256; i++) order[i] = i;
    for (int i = 0; i < SIZE; i++) {
        int rank = 0;
        uint8_t moved = order[0];
        while (undo ? rank != from[i] : moved != from[i]) {
            uint8_t next = order[++rank];
            order[rank] = moved, moved = next;
        }
        order[0] = moved, to[i] = undo ? moved : rank;
    }
}

static void build_tree(void) {
    memset(nodes, 0, sizeof nodes);
    for (int i = 0; i < SIZE; i++) nodes[ranks[i]].weight++;
    for (int parent = 256; parent < 511; parent++)
        for (int side = 0; side < 2; side++) {
            int lightest = -1;
            for (int i = 0; i < parent; i++)
                if (!nodes[i].parent && (lightest < 0 || nodes[i].weight < nodes[lightest].weight)) lightest = i;
            nodes[lightest].parent = parent;
            nodes[parent].children[side] = lightest, nodes[parent].weight += nodes[lightest].weight;
        }
}

static size_t encode(void) {
    uint32_t codes[256] = {0}, lengths[256] = {0}, waiting = 0;
    for (int leaf = 0; leaf < 256; leaf++)
        for (int node = leaf; node != 510; node = nodes[node].parent, lengths[leaf]++)
            codes[leaf] = codes[leaf] << 1 | (nodes[nodes[node].parent].children[1] == node);
    uint64_t bits = 0;
    size_t size = 0;
    for (int i = 0; i < SIZE; i++) {
        bits |= (uint64_t)codes[ranks[i]] << waiting;
        for (waiting += lengths[ranks[i]]; waiting >= 8; waiting -= 8, bits >>= 8) packed[size++] = bits;
    }
    packed[size] = bits;
    return size;
}

static void decode(void) {
    for (size_t i = 0, bit = 0; i < SIZE; i++) {
        int node = 510;
        for (; node >= 256; bit++) node = nodes[node].children[packed[bit / 8] >> bit % 8 & 1];
        ranks[i] = node;
    }
}

int main(void) {
    uint32_t seed = 9, level = 0, total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < SIZE; i++) {
            seed ^= seed << 13, seed ^= seed >> 17, seed ^= seed << 5;
            level += seed % 7 - 3, signal[i] = level / 2;
        }
        move_to_front(signal, ranks, 0), build_tree();
        total += encode();
        decode(), move_to_front(ranks, again, 1);
        if (memcmp(signal, again, SIZE)) return 1;
    }
    printf("%u\n", total);
}
