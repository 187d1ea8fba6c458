#include "lib/prompt/grammar/pattern.h"

#include <ctype.h>

#include "lib/prompt/grammar/char_set.h"

#define MAX_DEPTH 64
#define MAX_REPEATS 1024
#define ENDLESS ((int64_t)INT32_MAX)

struct translator {
    const char *at;
    struct buf text;
    const char *problem;
    size_t n_repeats;
    /* A *run* is one character, repeated a varying number of times. Lengths are met by a second
     * pass, in which the first run takes `to_add` more, and none varies by more than `slack`. */
    int64_t n_runs, to_add, slack;
};

/* What is known of a part: the lengths of its matches, and the ends that it is anchored to. */
struct extent {
    int64_t least, most;
    bool at_start, at_end;
};

static void refuse(struct translator *translator, const char *problem)
{
    translator->problem = translator->problem ? translator->problem : problem;
}

static bool skip(struct translator *translator, const char *word)
{
    bool is_there = str_starts_with(translator->at, word);
    translator->at += is_there ? strlen(word) : 0;
    return is_there;
}

/* Adds \d, \w, \s, or the inverse that a capital names. False for any other letter. */
static bool add_named(struct char_set *set, char letter)
{
    static const char *const ranges[] = {
        "09", "09AZ__az",
        "\t\r  \u00A0\u00A0\u1680\u1680\u2000\u200A\u2028\u2029\u202F\u202F\u205F\u205F\u3000\u3000"
        "\uFEFF\uFEFF"};
    static const char letters[] = "dwsDWS";
    const char *found = letter ? strchr(letters, letter) : NULL;
    struct char_set named = {0};
    for (const char *at = found ? ranges[(found - letters) % 3] : ""; *at;) {
        uint32_t low = char_read(&at);
        char_set_add(&named, low, char_read(&at));
    }
    if (found && isupper((unsigned char)letter))
        char_set_invert(&named);
    for (size_t i = 0; i < named.count; i++)
        char_set_add(set, named.ranges[i].low, named.ranges[i].high);
    free(named.ranges);
    return found;
}

static uint32_t read_character(struct translator *translator)
{
    static const char letters[] = "nrtfv0", meant[] = "\n\r\t\f\v";
    bool is_escape = skip(translator, "\\");
    if (!*translator->at) {
        refuse(translator, "an unfinished class or escape");
        return 0;
    }
    uint32_t code = char_read(&translator->at);
    if (!is_escape || code >= 0x80 || !isalnum((int)code))
        return code;
    if (strchr(letters, (int)code))
        return (uint32_t)meant[strchr(letters, (int)code) - letters];
    if ((code != 'x' && code != 'u') || !char_read_hex(&translator->at, code == 'x' ? 2 : 4, &code))
        refuse(translator, "a back-reference, a word boundary or a Unicode property");
    return code;
}

static void read_member(struct translator *translator, struct char_set *set, bool in_class)
{
    if (translator->at[0] == '\\' && add_named(set, translator->at[1])) {
        translator->at += 2;
        return;
    }
    uint32_t low = read_character(translator), high = low;
    const char *at = translator->at;
    /* In [_-\d] and [a-], the hyphen is itself. */
    if (in_class && at[0] == '-' && at[1] != ']' && !(at[1] == '\\' && strchr("dwsDWS", at[2]))) {
        translator->at++;
        high = read_character(translator);
    }
    if (high < low)
        refuse(translator, "a range that runs backwards");
    char_set_add(set, low, high);
}

/* JSON escapes quotes, backslashes and control characters. Changes the set. */
static void write_set(struct translator *translator, struct char_set *set)
{
    static const char escaped[] = "\"\\\n\r\t\f\b", letters[] = "\"\\nrtfb";
    struct buf choices = {0};
    for (size_t i = 0; escaped[i]; i++)
        if (char_set_has(set, (uint32_t)escaped[i]))
            buf_printf(&choices, "|\"\\\\\\x%02X\"", letters[i]);
    char_set_invert(set);
    char_set_add(set, 0, 0x1F);
    char_set_add(set, '"', '"');
    char_set_add(set, '\\', '\\');
    char_set_add(set, 0xD800, 0xDFFF);
    char_set_invert(set);
    buf_add_str(&choices, set->count ? "|[" : "");
    for (size_t i = 0; i < set->count; i++)
        buf_printf(&choices, "\\U%08X-\\U%08X", set->ranges[i].low, set->ranges[i].high);
    if (choices.len)
        buf_printf(&translator->text, " (%s%s)", choices.data + 1, set->count ? "]" : "");
    else
        refuse(translator, "a character that cannot be written");
    buf_release(&choices);
}

static void read_set(struct translator *translator)
{
    struct char_set set = {0};
    bool is_negated = false;
    if (skip(translator, ".")) {
        is_negated = true;
        char_set_add(&set, '\n', '\n');
        char_set_add(&set, '\r', '\r');
        char_set_add(&set, 0x2028, 0x2029);
    } else if (skip(translator, "[")) {
        is_negated = skip(translator, "^");
        while (!translator->problem && !skip(translator, "]"))
            read_member(translator, &set, true);
    } else {
        read_member(translator, &set, false);
    }
    if (is_negated)
        char_set_invert(&set);
    write_set(translator, &set);
    free(set.ranges);
}

static int64_t read_count(struct translator *translator)
{
    char *end;
    if (!isdigit((unsigned char)*translator->at))
        return ENDLESS;
    long count = strtol(translator->at, &end, 10);
    translator->at = end;
    return MIN(count, ENDLESS - 1);
}

static struct extent read_quantifier(struct translator *translator)
{
    struct extent times = {.least = 1, .most = 1};
    if (skip(translator, "?")) {
        times.least = 0;
    } else if (skip(translator, "+")) {
        times.most = ENDLESS;
    } else if (skip(translator, "*")) {
        times = (struct extent){.most = ENDLESS};
    } else if (translator->at[0] == '{' && isdigit((unsigned char)translator->at[1])) {
        translator->at++;
        times.least = read_count(translator);
        times.most = skip(translator, ",") ? read_count(translator) : times.least;
        if (!skip(translator, "}") || times.most < times.least)
            refuse(translator, "a malformed count");
    } else {
        return times;
    }
    skip(translator, "?"); /* a lazy repeat takes the same strings */
    return times;
}

/* Repeats what has just been written. */
static struct extent repeat(struct translator *translator, struct extent part, struct extent times)
{
    if (part.least == 1 && part.most == 1 && times.least < times.most) {
        int64_t added = MIN(translator->to_add, times.most - times.least);
        translator->n_runs++;
        translator->to_add -= added;
        times.least += added;
        times.most = MIN(times.most, times.least + translator->slack);
    }
    if (times.least > MAX_REPEATS || (times.most > MAX_REPEATS && times.most < ENDLESS))
        refuse(translator, "a count above 1024");
    if (times.most > 1 && (part.at_start || part.at_end))
        refuse(translator, "an anchor that repeats");
    translator->n_repeats += (size_t)(times.most < ENDLESS ? times.most : times.least);
    if (times.most < ENDLESS)
        buf_printf(&translator->text, "{%d,%d}", (int)times.least, (int)times.most);
    else
        buf_printf(&translator->text, "{%d,}", (int)times.least);
    part.least = MIN(part.least * times.least, ENDLESS);
    part.most = MIN(part.most * times.most, ENDLESS);
    return part;
}

static void append(struct extent *whole, struct extent part)
{
    whole->least = MIN(whole->least + part.least, ENDLESS);
    whole->most = MIN(whole->most + part.most, ENDLESS);
}

static struct extent write_any_text(struct translator *translator)
{
    buf_add_str(&translator->text, " char");
    return repeat(translator, (struct extent){.least = 1, .most = 1},
                  (struct extent){.most = ENDLESS});
}

static struct extent read_alternatives(struct translator *translator, int depth);

static struct extent read_part(struct translator *translator, int depth)
{
    struct extent part = {.least = 1, .most = 1};
    if (skip(translator, "^"))
        return (struct extent){.at_start = true};
    if (skip(translator, "$"))
        return (struct extent){.at_end = true};
    if (strchr("*+?", *translator->at))
        refuse(translator, "a repeat of nothing");
    if (skip(translator, "(")) {
        bool is_named = skip(translator, "?P<") || skip(translator, "?<");
        if (is_named ? strchr("=!", *translator->at) != NULL
                     : !skip(translator, "?:") && *translator->at == '?')
            refuse(translator, "a look-ahead, a look-behind or flags");
        translator->at += is_named ? strcspn(translator->at, ">") : 0;
        if (is_named)
            skip(translator, ">");
        part = read_alternatives(translator, depth + 1);
        if (!skip(translator, ")"))
            refuse(translator, "an unclosed group");
    } else {
        read_set(translator);
    }
    return repeat(translator, part, read_quantifier(translator));
}

/* Any text may stand at an end of the pattern that has no anchor. One anchor in a group counts for
 * all of the group's alternatives, which allows fewer strings and no wrong one. */
static struct extent read_sequence(struct translator *translator, int depth)
{
    struct extent whole = {0};
    size_t start = translator->text.len;
    while (!translator->problem && !strchr("|)", *translator->at)) {
        struct extent part = read_part(translator, depth);
        if ((part.at_start && whole.most > 0) || (whole.at_end && part.most > 0))
            refuse(translator, "an anchor in its middle");
        whole.at_start |= part.at_start, whole.at_end |= part.at_end;
        append(&whole, part);
    }
    if (depth == 0 && !whole.at_start) {
        char *rest = xstrdup(buf_str(&translator->text) + start);
        buf_truncate(&translator->text, start);
        append(&whole, write_any_text(translator));
        buf_add_str(&translator->text, rest);
        free(rest);
    }
    if (depth == 0 && !whole.at_end)
        append(&whole, write_any_text(translator));
    return whole;
}

static struct extent read_alternatives(struct translator *translator, int depth)
{
    if (depth > MAX_DEPTH)
        refuse(translator, "groups nested more than 64 deep");
    buf_add_str(&translator->text, " (");
    struct extent all = read_sequence(translator, depth);
    while (!translator->problem && skip(translator, "|")) {
        buf_add_str(&translator->text, " |");
        struct extent one = read_sequence(translator, depth);
        all = (struct extent){MIN(all.least, one.least), MAX(all.most, one.most),
                              all.at_start || one.at_start, all.at_end || one.at_end};
    }
    buf_add_char(&translator->text, ')');
    return all;
}

const char *pattern_add(struct buf *out, const char *pattern, int64_t least, int64_t most,
                        size_t *n_repeats)
{
    if (strlen(pattern) > PATTERN_MAX_BYTES)
        return "more than 4096 bytes";
    most = most < 0 ? ENDLESS : most;
    struct translator translator = {.at = pattern, .slack = ENDLESS};
    struct extent found = read_alternatives(&translator, 0);
    if (!translator.problem && translator.n_runs && (found.least < least || found.most > most)) {
        int64_t to_add = MAX(least - found.least, 0), spare = MAX(most - found.least - to_add, 0);
        buf_release(&translator.text);
        translator =
            (struct translator){.at = pattern,
                                .to_add = to_add,
                                .slack = found.most > most ? spare / translator.n_runs : ENDLESS};
        found = read_alternatives(&translator, 0);
    }
    if (*translator.at)
        refuse(&translator, "a bracket that closes no group");
    if (found.least < least || found.most > most)
        refuse(&translator, "lengths that cannot be held to minLength and maxLength");
    if (!translator.problem) {
        buf_add_str(out, buf_str(&translator.text));
        *n_repeats += translator.n_repeats;
    }
    buf_release(&translator.text);
    return translator.problem;
}
