#include "sources/index_draft.h"

#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/index/words.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define COPY_STEP_BYTES (64 * MIB)
#define STEPS_A_REPORT 100000
#define TEXT_OF(number) #number
#define SET_FORMAT(format) "PRAGMA user_version = " TEXT_OF(format) ";"

enum statement {
    ADD_FILE,
    ADD_PASSAGE,
    ADD_DEFINITION,
    ADD_WORDS,
    READ_PASSAGES,
    DROP_FILE,
    DROP_PASSAGES,
    DROP_DEFINITIONS,
    DROP_WORDS,
    SUM_UP,
    SET_STATE,
    QUICK_CHECK,
    COPY_CLEAN,
    N_STATEMENTS
};

static const char *const statement_texts[N_STATEMENTS] = {
    [ADD_FILE] = "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)",
    [ADD_PASSAGE] = "INSERT INTO passages VALUES (?, ?, ?, ?)",
    [ADD_DEFINITION] = "INSERT INTO definitions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    [ADD_WORDS] = "INSERT INTO words (rowid, terms) VALUES (?, ?)",
    [READ_PASSAGES] = "SELECT id, text FROM passages WHERE id >= ? AND id < ?",
    [DROP_FILE] = "DELETE FROM files WHERE id = ?",
    [DROP_PASSAGES] = "DELETE FROM passages WHERE id >= ? AND id < ?",
    [DROP_DEFINITIONS] = "DELETE FROM definitions WHERE id >= ? AND id < ?",
    [DROP_WORDS] = "INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)",
    [SUM_UP] = "SELECT count(*), sum(lines), sum(passages), sum(definitions) FROM files",
    [SET_STATE] = "INSERT OR REPLACE INTO state (rowid, json) VALUES (1, ?)",
    [QUICK_CHECK] = "PRAGMA quick_check(1)",
    [COPY_CLEAN] = "VACUUM INTO ?",
};

struct index_draft {
    char *path, *draft_path, *clean_path;
    sqlite3 *db;
    sqlite3_stmt *statements[N_STATEMENTS];
    bool is_new, has_failed, is_damaged;
    struct err failure;
};

static bool check(struct index_draft *draft, int rc)
{
    if (draft->has_failed || rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE)
        return !draft->has_failed;
    draft->has_failed = true;
    draft->is_damaged = rc != SQLITE_FULL && rc != SQLITE_IOERR && rc != SQLITE_CANTOPEN;
    err_set(&draft->failure, rc == SQLITE_FULL ? ERR_DISK_FULL : ERR_INTERNAL,
            "cannot write %s: %s" REMEDY "see that its disk has room, and refresh the source",
            draft->draft_path, sqlite3_errstr(rc));
    return false;
}

static void execute(struct index_draft *draft, const char *sql)
{
    if (!draft->has_failed)
        check(draft, sqlite3_exec(draft->db, sql, NULL, NULL, NULL));
}

/* Binds an int64_t for each "i" of `types`, and a struct span for each "s", and takes the first
 * step. Gives the statement if that has a row, and otherwise NULL. */
static sqlite3_stmt *run(struct index_draft *draft, enum statement which, const char *types, ...)
{
    sqlite3_stmt **statement = &draft->statements[which];
    if (draft->has_failed ||
        (!*statement &&
         !check(draft, sqlite3_prepare_v2(draft->db, statement_texts[which], -1, statement, NULL))))
        return NULL;
    sqlite3_reset(*statement);
    va_list args;
    va_start(args, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'i') {
            sqlite3_bind_int64(*statement, i + 1, va_arg(args, int64_t));
        } else {
            struct span text = va_arg(args, struct span);
            sqlite3_bind_text(*statement, i + 1, text.text, (int)text.len, SQLITE_STATIC);
        }
    }
    va_end(args);
    int rc = sqlite3_step(*statement);
    return check(draft, rc) && rc == SQLITE_ROW ? *statement : NULL;
}

/* SQLite keeps the mode of a file that is there. */
static void create_file(struct index_draft *draft, const char *path, const char *original)
{
    int to = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int from = original && to >= 0 ? open(original, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t copied = to < 0 || (original && from < 0) ? -1 : original != NULL;
    while (copied > 0) {
        copied = sendfile(to, from, NULL, COPY_STEP_BYTES);
        job_report_progress();
    }
    if (copied < 0 && !draft->has_failed) {
        draft->has_failed = true;
        err_set_errno(&draft->failure, "cannot write %s", path);
    }
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
}

static int report_progress(void *unused)
{
    (void)unused;
    job_report_progress();
    return 0;
}

struct index_draft *index_draft_open(const char *path, bool from_copy)
{
    struct index_draft *draft = xcalloc(1, sizeof *draft);
    /* Fixed names, so that what a killed job left is overwritten. */
    *draft = (struct index_draft){xstrdup(path), xasprintf("%s.partial", path),
                                  xasprintf("%s.clean", path), .is_new = !from_copy};
    create_file(draft, draft->draft_path, from_copy ? path : NULL);
    if (!draft->has_failed && check(draft, sqlite3_open(draft->draft_path, &draft->db)))
        sqlite3_progress_handler(draft->db, STEPS_A_REPORT, report_progress, NULL);
    execute(draft, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;"
                   "PRAGMA cache_size = -32768; BEGIN");
    if (draft->is_new)
        execute(draft,
                INDEX_SCHEMA SET_FORMAT(
                    INDEX_FORMAT) "INSERT INTO words (words, rank) VALUES ('hashsize', 16777216)");
    return draft;
}

static void disconnect(struct index_draft *draft)
{
    for (size_t i = 0; i < N_STATEMENTS; i++) {
        sqlite3_finalize(draft->statements[i]);
        draft->statements[i] = NULL;
    }
    sqlite3_close(draft->db);
    draft->db = NULL;
}

void index_draft_close(struct index_draft *draft)
{
    disconnect(draft);
    unlink(draft->draft_path);
    unlink(draft->clean_path);
    free(draft->path);
    free(draft->draft_path);
    free(draft->clean_path);
    free(draft);
}

int index_draft_check(const struct index_draft *draft, struct err *err)
{
    if (draft->has_failed)
        *err = draft->failure;
    return draft->has_failed ? -1 : 0;
}

bool index_draft_is_damaged(const struct index_draft *draft)
{
    return draft->is_damaged;
}

static void change_words(struct index_draft *draft, enum statement change, int64_t id,
                         const char *path, struct span text)
{
    struct buf terms = {0};
    words_add_terms(&terms, span_of(path));
    words_add_terms(&terms, text);
    run(draft, change, "is", id, span_of_buf(&terms));
    buf_release(&terms);
}

void index_draft_remove(struct index_draft *draft, int64_t id, const char *path)
{
    int64_t from = PASSAGE_ID(id, 0), to = PASSAGE_ID(id + 1, 0);
    for (sqlite3_stmt *row = run(draft, READ_PASSAGES, "ii", from, to); row;) {
        change_words(draft, DROP_WORDS, sqlite3_column_int64(row, 0), path,
                     span_of((const char *)sqlite3_column_text(row, 1)));
        int rc = sqlite3_step(row);
        row = check(draft, rc) && rc == SQLITE_ROW ? row : NULL;
    }
    run(draft, DROP_PASSAGES, "ii", from, to);
    run(draft, DROP_DEFINITIONS, "ii", from, to);
    run(draft, DROP_FILE, "i", id);
}

void index_draft_add(struct index_draft *draft, int64_t id, uint64_t hash,
                     const struct tagged_file *file)
{
    struct cut cut = cut_file(file);
    run(draft, ADD_FILE, "issiiii", id, span_of(file->path), span_of(file->language), (int64_t)hash,
        (int64_t)cut.n_lines, (int64_t)cut.n_passages, (int64_t)cut.n_definitions);
    for (size_t i = 0; i < cut.n_passages; i++) {
        const struct cut_passage *passage = &cut.passages[i];
        int64_t passage_id = PASSAGE_ID(id, passage->first_line);
        run(draft, ADD_PASSAGE, "iiss", passage_id, (int64_t)passage->last_line,
            span_of(passage->names), passage->text);
        change_words(draft, ADD_WORDS, passage_id, file->path, passage->text);
    }
    for (size_t i = 0; i < cut.n_definitions; i++) {
        const struct tag *tag = cut.definitions[i].tag;
        run(draft, ADD_DEFINITION, "isisiiis", PASSAGE_ID(id, (int64_t)i), span_of(tag->name),
            index_folder_key(file->path), span_of(tag->owner ? tag->owner : cut.module),
            (int64_t)(tag->owner != NULL), (int64_t)tag->kind, (int64_t)tag->line,
            span_of(cut.definitions[i].head));
    }
    cut_release(&cut);
}

void index_draft_verify(struct index_draft *draft)
{
    sqlite3_stmt *row = run(draft, QUICK_CHECK, "");
    if (row && !str_eq((const char *)sqlite3_column_text(row, 0), "ok"))
        check(draft, SQLITE_CORRUPT);
    sqlite3_reset(row);
}

static void store_state(struct index_draft *draft, struct index_state *state)
{
    sqlite3_stmt *row = run(draft, SUM_UP, "");
    int64_t *sums[] = {&state->files, &state->lines, &state->passages, &state->definitions};
    for (size_t i = 0; row && i < ARRAY_LEN(sums); i++)
        *sums[i] = sqlite3_column_int64(row, (int)i);
    sqlite3_reset(row);
    struct json *json = index_state_to_json(state);
    struct buf text = {0};
    json_print(&text, json);
    run(draft, SET_STATE, "s", span_of_buf(&text));
    buf_release(&text);
    json_free(json);
}

int index_draft_publish(struct index_draft *draft, struct index_state *state, bool scrub,
                        struct err *err)
{
    /* A removal only hides words, until the segments that hold them are merged. */
    if (scrub || draft->is_new)
        execute(draft, "INSERT INTO words (words) VALUES ('optimize')");
    store_state(draft, state);
    execute(draft, "COMMIT");
    if (scrub) {
        create_file(draft, draft->clean_path, NULL);
        run(draft, COPY_CLEAN, "s", span_of(draft->clean_path));
    }
    disconnect(draft);
    if (index_draft_check(draft, err) < 0)
        return -1;
    const char *made = scrub ? draft->clean_path : draft->draft_path;
    int fd = open(made, O_WRONLY | O_CLOEXEC);
    int rc = fd < 0 || fsync(fd) < 0 ? fail_errno(err, "cannot write %s", made) : 0;
    if (fd >= 0) {
        state->bytes = lseek(fd, 0, SEEK_END);
        close(fd);
    }
    return rc < 0 ? -1 : file_rename_durably(made, draft->path, err);
}
