#include "webgui/typing/memory.h"

#include <sodium.h>

bool digest_eq(struct digest a, struct digest b)
{
    return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

struct digest digest_of_text(const char *text)
{
    struct digest digest;
    text = text ? text : "";
    crypto_generichash(digest.bytes, sizeof(digest.bytes), (const unsigned char *)text,
                       strlen(text), NULL, 0);
    return digest;
}

/* Takes the value. */
static struct digest digest_of_json(struct json *value)
{
    struct buf text = {0};
    json_print(&text, value);
    struct digest digest = digest_of_text(buf_str(&text));
    buf_release(&text);
    json_free(value);
    return digest;
}

struct digest digest_of_owner(const char *user, const struct model *model)
{
    struct json *owner = json_new_object();
    json_set_str(owner, "user", user);
    json_set_str(owner, "model", model->name);
    json_set_int(owner, "added_ms", model->added_ms);
    if (model->card) {
        json_set_str(owner, "path", model->card->path);
        json_set_str(owner, "sha256", model->card->sha256);
        json_set_int(owner, "modified_ms", model->card->modified_ms);
    }
    return digest_of_json(owner);
}

struct digest digest_of_settings(const struct task *task)
{
    struct task settings = *task;
    settings.fill.prefix = settings.fill.typed = settings.fill.suffix = NULL;
    settings.fill.min_indent = settings.fill.soft_limit_ms = 0;
    settings.stream = false;
    return digest_of_json(task_to_json(&settings));
}

struct digest digest_of_request(struct digest settings, const struct task *task)
{
    const struct fill *fill = &task->fill;
    const char *texts[] = {fill->prefix, fill->typed, fill->suffix};
    const int numbers[] = {fill->min_indent, fill->soft_limit_ms, task->stream};
    struct digest digest;
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof(digest.bytes));
    crypto_generichash_update(&state, settings.bytes, sizeof(settings.bytes));
    crypto_generichash_update(&state, (const unsigned char *)numbers, sizeof(numbers));
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        const char *text = texts[i] ? texts[i] : "";
        crypto_generichash_update(&state, (const unsigned char *)text, strlen(text) + 1);
    }
    crypto_generichash_final(&state, digest.bytes, sizeof(digest.bytes));
    return digest;
}

struct note *note_new(struct digest owner, struct digest subject, struct span before,
                      struct span after)
{
    struct note *note = xcalloc(1, sizeof(*note));
    note->owner = owner;
    note->subject = subject;
    note->before = span_copy(before);
    note->after = span_copy(after);
    note->window = window_size_of(before);
    return note;
}

void suggestion_release(struct suggestion *answer)
{
    free(answer->text);
    free(answer->stop);
    *answer = (struct suggestion){0};
}

void note_free(struct note *note)
{
    if (!note)
        return;
    free(note->before);
    free(note->after);
    free(note->passages);
    free(note->line);
    suggestion_release(&note->answer);
    free(note);
}

struct note *memory_next(const struct memory *memory, const struct note *last, struct digest owner,
                         struct digest subject)
{
    const struct list *bucket = &memory->buckets[digest_bucket(owner)];
    for (struct link *link = last ? last->bucket_link.next : bucket->first; link;
         link = link->next) {
        struct note *note = LIST_ITEM(link, struct note, bucket_link);
        if (digest_eq(note->owner, owner) && digest_eq(note->subject, subject))
            return note;
    }
    return NULL;
}

static void put_first(struct memory *memory, struct note *note)
{
    struct list *bucket = &memory->buckets[digest_bucket(note->owner)];
    list_insert(&memory->notes, &note->link, memory->notes.first);
    list_insert(bucket, &note->bucket_link, bucket->first);
}

static void take_out(struct memory *memory, struct note *note)
{
    list_remove(&memory->notes, &note->link);
    list_remove(&memory->buckets[digest_bucket(note->owner)], &note->bucket_link);
}

static void forget(struct memory *memory, struct note *note)
{
    take_out(memory, note);
    memory->n_bytes -= note->n_bytes;
    note_free(note);
}

/* A user who fills their share loses their own notes, not other people's. */
static void trim(struct memory *memory, struct digest owner)
{
    size_t n_own = 0, own_bytes = 0;
    LIST_EACH (note, &memory->buckets[digest_bucket(owner)], struct note, bucket_link) {
        if (!digest_eq(note->owner, owner))
            continue;
        if (n_own == MEMORY_MAX_OWNER_NOTES || own_bytes + note->n_bytes > MEMORY_MAX_OWNER_BYTES) {
            forget(memory, note);
            continue;
        }
        n_own++;
        own_bytes += note->n_bytes;
    }
    while (memory->notes.count > MEMORY_MAX_NOTES || memory->n_bytes > MEMORY_MAX_BYTES)
        forget(memory, LIST_ITEM(memory->notes.last, struct note, link));
}

void memory_add(struct memory *memory, struct note *note, int64_t now_ms)
{
    note->n_bytes = sizeof(*note) + strlen(note->before) + strlen(note->after) +
                    span_of(note->answer.text).len + span_of(note->passages).len +
                    span_of(note->line).len;
    note->used_ms = now_ms;
    memory->n_bytes += note->n_bytes;
    put_first(memory, note);
    trim(memory, note->owner);
}

void memory_touch(struct memory *memory, struct note *note, int64_t now_ms)
{
    note->used_ms = now_ms;
    take_out(memory, note);
    put_first(memory, note);
}

void memory_expire(struct memory *memory, int64_t now_ms)
{
    LIST_EACH (note, &memory->notes, struct note, link)
        if (now_ms - note->used_ms >= MEMORY_KEEP_MS)
            forget(memory, note);
}
