// Small functions that call each other: recursion, function pointers and the C library's qsort.
#include <stdio.h>
#include <stdlib.h>

typedef struct Node { struct Node *left, *right; } Node;

__attribute__((noinline)) static long fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

static Node *grow(int depth) {
    Node *node = malloc(sizeof *node);
    *node = depth ? (Node){grow(depth - 1), grow(depth - 1)} : (Node){0};
    return node;
}

static long fell(Node *node) {
    long count = node->left ? 1 + fell(node->left) + fell(node->right) : 1;
    free(node);
    return count;
}

static int compare(const void *a, const void *b) { return (*(int *)a > *(int *)b) - (*(int *)a < *(int *)b); }

int main(int argc, char **argv) {
    static int numbers[50000];
    unsigned seed = 1, total = 0;
    for (int round = argc > 1 ? atoi(argv[1]) : 40; round > 0; round--) {
        for (int i = 0; i < 50000; i++) numbers[i] = (seed = seed * 1664525 + 1013904223) >> 8;
        qsort(numbers, 50000, sizeof *numbers, compare);
        total += numbers[25000] + fibonacci(27 + round % 2) + fell(grow(14));
    }
    printf("%u\n", total);
}
