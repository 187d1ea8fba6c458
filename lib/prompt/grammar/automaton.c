#include "lib/prompt/grammar/automaton.h"

#include <ctype.h>
#include <search.h>

#include "lib/common/buf.h"
#include "lib/prompt/grammar/char_set.h"

#define MAX_EDGES (8 * 1000 * 1000)
#define MAX_DEPTH 256
/* A literal looks this far among a node's edges for one to share. */
#define MAX_SIBLINGS 512

struct rule {
    char *name;
    uint32_t node;
    bool is_defined;
};

struct compiler {
    struct automaton *out;
    const char *at;
    void *rules; /* a search tree */
    size_t n_undefined;
    bool failed;
};

static uint32_t add_node(struct automaton *out)
{
    ARRAY_PUSH(out->nodes, out->n_nodes);
    return (uint32_t)out->n_nodes - 1;
}

/* Leads to a new node unless the edge names one. Gives that node. */
static uint32_t add_edge(struct automaton *out, uint32_t from, struct automaton_edge edge)
{
    edge.to = edge.to ? edge.to : add_node(out);
    edge.sibling = out->nodes[from].edges;
    out->nodes[from].edges = (uint32_t)out->n_edges;
    *ARRAY_PUSH(out->edges, out->n_edges) = edge;
    return edge.to;
}

/* Sharing is safe because no other edge ever leads to the node after a byte. */
static uint32_t add_bytes(struct automaton *out, uint32_t from, uint8_t low, uint8_t high)
{
    uint32_t at = out->nodes[from].edges;
    for (int i = 0; at && i < MAX_SIBLINGS; i++, at = out->edges[at].sibling)
        if (out->edges[at].low == low && out->edges[at].high == high)
            return out->edges[at].to;
    return add_edge(out, from, (struct automaton_edge){.low = low, .high = high});
}

/* Splits the range until each part is a plain sequence of ranges of bytes. */
static void add_characters(struct automaton *out, uint32_t from, uint32_t low, uint32_t high)
{
    static const uint32_t borders[] = {0x1, 0x80, 0x800, 0xD800, 0xE000, 0x10000};
    uint32_t split = 0;
    for (size_t i = 0; i < ARRAY_LEN(borders) && !split; i++)
        split = low < borders[i] && borders[i] <= high ? borders[i] : 0;
    if (!split && (low == 0 || (low >= 0xD800 && low < 0xE000)))
        return;
    for (uint32_t tail = 0x3F; low >= 0x80 && tail <= 0x3FFFF && !split; tail = tail << 6 | 0x3F) {
        if ((low | tail) != (high | tail))
            split = low & tail ? (low | tail) + 1 : ~high & tail ? high & ~tail : 0;
    }
    if (split) {
        add_characters(out, from, low, split - 1);
        add_characters(out, from, split, high);
        return;
    }
    uint8_t lows[4], highs[4];
    char_write(high, highs);
    for (size_t i = 0, len = char_write(low, lows); i < len; i++)
        from = add_bytes(out, from, lows[i], highs[i]);
    out->nodes[from].is_final = true;
}

static int compare_rules(const void *a, const void *b)
{
    return strcmp(((const struct rule *)a)->name, ((const struct rule *)b)->name);
}

static void free_rule(void *rule)
{
    free(((struct rule *)rule)->name);
    free(rule);
}

/* Takes the name. */
static struct rule *find_rule(struct compiler *compiler, char *name)
{
    struct rule *wanted = xmemdup(&(struct rule){.name = name}, sizeof *wanted);
    struct rule **found = tsearch(wanted, &compiler->rules, compare_rules);
    if (!found)
        BUG("out of memory");
    if (*found != wanted) {
        free_rule(wanted);
    } else {
        wanted->node = add_node(compiler->out);
        compiler->n_undefined++;
    }
    return *found;
}

static struct rule *read_name(struct compiler *compiler)
{
    const char *start = compiler->at;
    while (isalnum((unsigned char)*compiler->at) || *compiler->at == '-')
        compiler->at++;
    compiler->failed |= compiler->at == start;
    return find_rule(compiler, xstrndup(start, compiler->at - start));
}

static bool skip(struct compiler *compiler, const char *word)
{
    bool is_there = str_starts_with(compiler->at, word);
    compiler->at += is_there ? strlen(word) : 0;
    return is_there;
}

static char peek(struct compiler *compiler)
{
    compiler->at += strspn(compiler->at, " ");
    return *compiler->at;
}

static uint32_t read_character(struct compiler *compiler)
{
    uint32_t code = 0;
    bool is_escape = skip(compiler, "\\");
    if (!*compiler->at) {
        compiler->failed = true;
        return 0;
    }
    code = char_read(&compiler->at);
    size_t n_digits = code == 'x' ? 2 : code == 'u' ? 4 : code == 'U' ? 8 : 0;
    if (is_escape && n_digits)
        compiler->failed |= !char_read_hex(&compiler->at, n_digits, &code);
    else if (is_escape)
        code = code == 'n' ? '\n' : code == 'r' ? '\r' : code == 't' ? '\t' : code;
    return code;
}

static uint32_t read_class(struct compiler *compiler)
{
    struct char_set set = {0};
    bool is_negated = skip(compiler, "^");
    while (!compiler->failed && !skip(compiler, "]")) {
        uint32_t low = read_character(compiler);
        bool is_range = !str_starts_with(compiler->at, "-]") && skip(compiler, "-");
        uint32_t high = is_range ? read_character(compiler) : low;
        compiler->failed |= high < low;
        char_set_add(&set, low, high);
    }
    if (is_negated)
        char_set_invert(&set);
    uint32_t start = add_node(compiler->out);
    for (size_t i = 0; i < set.count && !compiler->failed; i++)
        add_characters(compiler->out, start, set.ranges[i].low, set.ranges[i].high);
    free(set.ranges);
    return start;
}

/* Adds `least` to `most` calls of a rule, where -1 is no limit. Gives the node after them. */
static uint32_t add_calls(struct automaton *out, uint32_t from, uint32_t rule, long least,
                          long most)
{
    for (long i = 0; i < least; i++)
        from = add_edge(out, from, (struct automaton_edge){.call = rule});
    if (most == least)
        return from;
    uint32_t end = add_edge(out, from, (struct automaton_edge){0});
    if (most < 0)
        add_edge(out, end, (struct automaton_edge){.to = end, .call = rule});
    for (long i = least; i < most; i++) {
        from = add_edge(out, from, (struct automaton_edge){.call = rule});
        add_edge(out, from, (struct automaton_edge){.to = end});
    }
    return end;
}

static long read_count(struct compiler *compiler)
{
    char *end = NULL;
    long count = isdigit((unsigned char)*compiler->at) ? strtol(compiler->at, &end, 10) : -1;
    compiler->at = end ? end : compiler->at;
    compiler->failed |= count > MAX_EDGES;
    return count;
}

static uint32_t read_repeats(struct compiler *compiler, uint32_t from, uint32_t rule)
{
    long least = 1, most = 1;
    peek(compiler);
    if (skip(compiler, "?")) {
        least = 0;
    } else if (skip(compiler, "+")) {
        most = -1;
    } else if (skip(compiler, "*")) {
        least = 0, most = -1;
    } else if (skip(compiler, "{")) {
        least = read_count(compiler);
        most = skip(compiler, ",") ? read_count(compiler) : least;
        compiler->failed |= !skip(compiler, "}") || least < 0 || (most >= 0 && most < least);
    }
    compiler->failed |= compiler->out->n_edges > MAX_EDGES;
    return compiler->failed ? from : add_calls(compiler->out, from, rule, least, most);
}

static uint32_t read_literal(struct compiler *compiler, uint32_t from)
{
    struct buf text = {0};
    while (!compiler->failed && !skip(compiler, "\"")) {
        uint8_t bytes[4];
        uint32_t code = read_character(compiler);
        compiler->failed |= code == 0;
        buf_add(&text, bytes, char_write(code, bytes));
    }
    bool repeats = peek(compiler) && strchr("?*+{", *compiler->at);
    uint32_t start = repeats ? add_node(compiler->out) : from, end = start;
    for (size_t i = 0; i < text.len; i++)
        end = add_bytes(compiler->out, end, (uint8_t)text.data[i], (uint8_t)text.data[i]);
    buf_release(&text);
    if (!repeats)
        return end;
    compiler->out->nodes[end].is_final = true;
    return read_repeats(compiler, from, start);
}

static void read_alternatives(struct compiler *compiler, uint32_t start, int depth)
{
    compiler->failed |= depth > MAX_DEPTH;
    do {
        uint32_t end = start;
        while (!compiler->failed && !strchr("|)\n", peek(compiler))) {
            if (skip(compiler, "\"")) {
                end = read_literal(compiler, end);
            } else if (skip(compiler, "[")) {
                end = read_repeats(compiler, end, read_class(compiler));
            } else if (skip(compiler, "(")) {
                uint32_t group = add_node(compiler->out);
                read_alternatives(compiler, group, depth + 1);
                compiler->failed |= !skip(compiler, ")");
                end = read_repeats(compiler, end, group);
            } else {
                end = read_repeats(compiler, end, read_name(compiler)->node);
            }
        }
        compiler->out->nodes[end].is_final = true;
    } while (!compiler->failed && skip(compiler, "|"));
}

static void read_rule(struct compiler *compiler)
{
    struct rule *rule = read_name(compiler);
    peek(compiler);
    compiler->failed |= rule->is_defined || !skip(compiler, "::=");
    rule->is_defined = true;
    compiler->n_undefined--;
    read_alternatives(compiler, rule->node, 0);
}

struct automaton *automaton_compile(const char *text, struct err *err)
{
    struct automaton *out = xcalloc(1, sizeof *out);
    struct compiler compiler = {out, .at = text};
    add_node(out);
    ARRAY_PUSH(out->edges, out->n_edges);
    out->root = find_rule(&compiler, xstrdup("root"))->node;
    while (!compiler.failed && *(compiler.at += strspn(compiler.at, " \n")))
        read_rule(&compiler);
    tdestroy(compiler.rules, free_rule);
    if (!compiler.failed && compiler.n_undefined == 0)
        return out;
    err_set(err, ERR_INVALID_REQUEST,
            "the request's schemas make a grammar that %s (at byte %zu)" REMEDY "simplify them",
            out->n_edges > MAX_EDGES ? "is too large" : "cannot be read",
            (size_t)(compiler.at - text));
    automaton_free(out);
    return NULL;
}

void automaton_free(struct automaton *automaton)
{
    if (!automaton)
        return;
    free(automaton->nodes);
    free(automaton->edges);
    free(automaton);
}
