#include "webgui/queue/warmth.h"

#include "lib/common/hash.h"
#include "lib/prompt/text.h"

#define FIRST_WINDOW 4

uint64_t homes_file_of(const struct task *task)
{
    return str_hash(str_hash(str_hash(0, task->user), task->adapter_digest), task->fill.path);
}

static size_t entry_of(uint64_t file)
{
    return file % HOMES_SIZE;
}

uint64_t homes_find(const struct homes *homes, uint64_t file)
{
    size_t entry = entry_of(file);
    return homes->entries[entry].file == file ? homes->entries[entry].address : 0;
}

void homes_settle(struct homes *homes, uint64_t file, uint64_t address)
{
    size_t entry = entry_of(file);
    homes->entries[entry].file = file;
    homes->entries[entry].address = address;
}

void warmth_release(struct warmth *warmth)
{
    free(warmth->prompts);
    *warmth = (struct warmth){0};
}

uint64_t warmth_key_of(const struct task *task)
{
    const struct fill *fill = &task->fill;
    uint64_t key = str_hash(str_hash(homes_file_of(task), fill->prefix), fill->suffix);
    size_t n_bytes = span_of(fill->prefix).len + span_of(fill->suffix).len;
    for (size_t i = 0; i < fill->n_snippets; i++) {
        key = str_hash(key, fill->snippets[i].text);
        n_bytes += span_of(fill->snippets[i].text).len;
    }
    return n_bytes < WARMTH_CHEAP_BYTES ? 0 : key;
}

static struct known_prompt *find(const struct warmth *warmth, uint64_t key)
{
    for (size_t i = warmth->n_prompts; i > 0; i--)
        if (warmth->prompts[i - 1].key == key)
            return &warmth->prompts[i - 1];
    return NULL;
}

enum prompt_state warmth_find(const struct warmth *warmth, uint64_t key)
{
    if (key == 0)
        return PROMPT_WARM;
    const struct known_prompt *known = find(warmth, key);
    return known ? known->state : PROMPT_COLD;
}

static int window_of(const struct warmth *warmth)
{
    return warmth->window ? warmth->window : FIRST_WINDOW;
}

/* A half-read prompt has a place beyond the window, so that work which was begun gets finished.
 * A second request for one that is being read would only read it twice. */
bool warmth_admits(const struct warmth *warmth, enum prompt_state state, int capacity)
{
    if (state == PROMPT_WARM || state == PROMPT_BEING_READ)
        return state == PROMPT_WARM;
    int most = window_of(warmth) + (state == PROMPT_HALF_READ);
    return warmth->n_reading < MIN(most, MAX(capacity - 1, 1));
}

static void forget(struct warmth *warmth, struct known_prompt *known)
{
    struct known_prompt *end = warmth->prompts + --warmth->n_prompts;
    memmove(known, known + 1, (size_t)(end - known) * sizeof *known);
}

static void note(struct warmth *warmth, uint64_t key, enum prompt_state state)
{
    struct known_prompt *known = find(warmth, key);
    if (known)
        forget(warmth, known);
    *ARRAY_PUSH(warmth->prompts, warmth->n_prompts) = (struct known_prompt){key, state};
}

struct reading warmth_begin(struct warmth *warmth, uint64_t key, int capacity, int64_t now_ms)
{
    if (key == 0)
        return (struct reading){0};
    bool is_warm = warmth_find(warmth, key) == PROMPT_WARM;
    note(warmth, key, is_warm ? PROMPT_WARM : PROMPT_BEING_READ);
    while (warmth->n_prompts > (size_t)MAX(capacity, 1))
        forget(warmth, warmth->prompts);
    return is_warm ? (struct reading){0} : (struct reading){key, now_ms, warmth->n_reading++};
}

static void end_reading(struct warmth *warmth, struct reading *reading, enum prompt_state state)
{
    note(warmth, reading->key, state);
    warmth->n_reading--;
    *reading = (struct reading){0};
}

/* The window grows while it is used and company costs little, as on a GPU or at a distant endpoint,
 * and halves when prompts wait for each other. */
void warmth_finish(struct warmth *warmth, struct reading *reading, int64_t now_ms)
{
    if (!reading->key)
        return;
    int64_t took_ms = now_ms - reading->began_ms;
    int window = window_of(warmth);
    if (reading->n_others == 0)
        warmth->alone_ms = took_ms;
    if (took_ms > MAX(WARMTH_PROMPT_READ_MS, warmth->alone_ms * 3 / 2))
        warmth->window = MAX(window / 2, 1);
    else if (warmth->n_reading >= window)
        warmth->window = window + 1;
    end_reading(warmth, reading, PROMPT_WARM);
}

void warmth_abandon(struct warmth *warmth, struct reading *reading)
{
    if (reading->key)
        end_reading(warmth, reading, PROMPT_HALF_READ);
}
