/* GBNF, compiled to a graph that reads bytes. Each rule and each group is a set of nodes that an
 * edge can call, and the alternatives of one share the text that they start with, so an enum is a
 * trie. Classes take only whole characters of valid UTF-8, and never a NUL.
 *
 * It reads rules of one line each, with literals, classes, groups, |, ?, *, + and {m,n}. */
#pragma once

#include "lib/common/err.h"

/* Nodes and edges go by their index, and 0 is neither. */
struct automaton_edge {
    uint32_t to, sibling;
    uint32_t call;     /* the first node of a rule that is read on the way */
    uint8_t low, high; /* the bytes that it reads; `high` is 0 where it reads none itself */
};

struct automaton_node {
    uint32_t edges; /* the first */
    bool is_final;  /* its rule may end here */
};

struct automaton {
    struct automaton_node *nodes;
    struct automaton_edge *edges;
    size_t n_nodes, n_edges;
    uint32_t root;
};

/* The text must be valid UTF-8, and have a rule named "root". Any thread may call this, and the
 * result never changes. */
struct automaton *automaton_compile(const char *text, struct err *err);
void automaton_free(struct automaton *automaton);
