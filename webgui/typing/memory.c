#include "webgui/typing/memory.h"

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
