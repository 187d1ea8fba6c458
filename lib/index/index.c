/* Opens an index, and reads its rows. */
#include "lib/index/tables.h"

#include "lib/common/fields.h"
#include "lib/common/file.h"
#include "lib/index/kinds.h"

#include <errno.h>
#include <sqlite3.h>
#include <sys/stat.h>

#define DEFINITIONS_WHERE                                                                          \
    "SELECT id, name, owner, head, line, is_member, kind FROM definitions WHERE "
#define NAME_STARTS "name >= ?1 AND name < ?1 || x'ff'"

/* For each key of definitions, one query within a folder and one outside it. */
enum query {
    N_DEFINITION_QUERIES = 6,
    PASSAGE = N_DEFINITION_QUERIES,
    PASSAGE_AT,
    PASSAGE_AFTER,
    DEFINITION_AT,
    FILE_TEXT,
    POSTINGS,
    N_QUERIES
};

static const char *const queries[N_QUERIES] = {
    [BY_NAME * 2] = DEFINITIONS_WHERE "name = ?1 AND folder = ?2",
    [BY_NAME * 2 + 1] = DEFINITIONS_WHERE "name = ?1 AND folder != ?2",
    [BY_NAME_START * 2] = DEFINITIONS_WHERE NAME_STARTS " AND +folder = ?2",
    [BY_NAME_START * 2 + 1] = DEFINITIONS_WHERE NAME_STARTS " AND folder != ?2",
    [BY_OWNER * 2] = DEFINITIONS_WHERE "owner = ?1 AND folder = ?2",
    [BY_OWNER * 2 + 1] = DEFINITIONS_WHERE "owner = ?1 AND folder != ?2",
    [DEFINITION_AT] = DEFINITIONS_WHERE "id >= ? AND id < ? AND line <= ? ORDER BY id DESC",
    [PASSAGE] = "SELECT last_line, names, text FROM passages WHERE id = ?",
    [PASSAGE_AT] = "SELECT max(id) FROM passages WHERE id <= ?",
    [PASSAGE_AFTER] = "SELECT min(id) FROM passages WHERE id > ?",
    [FILE_TEXT] = "SELECT text FROM passages WHERE id >= ? AND id < ?",
    [POSTINGS] = "SELECT rowid FROM words WHERE words MATCH ? AND rowid >= ? AND rowid < ?",
};

struct index {
    char *path;
    struct stat status;
    sqlite3 *db;
    sqlite3_stmt *statements[N_QUERIES];
    struct index_state state;
    struct indexed_file *files;
    size_t n_files;
    struct vectors vectors;
    struct stat vectors_status;
    int failure; /* SQLite's code */
};

#define STATE_FIELD(member) FIELD(struct index_state, member, FIELD_INT64)
static const struct field state_fields[] = {
    STATE_FIELD(files),
    STATE_FIELD(lines),
    STATE_FIELD(passages),
    STATE_FIELD(definitions),
    STATE_FIELD(bytes),
    STATE_FIELD(changed_files),
    STATE_FIELD(indexed_ms),
    STATE_FIELD(scanned_ms),
    FIELD(struct index_state, revision, FIELD_CHARS),
    {0},
};

struct json *index_state_to_json(const struct index_state *state)
{
    struct json *json = json_new_object();
    fields_to_json(state_fields, state, json);
    return json;
}

int64_t index_folder_key(const char *path)
{
    const char *slash = strrchr(path, '/');
    return words_hash((struct span){path, slash ? (size_t)(slash - path) : 0});
}

static bool next_row(struct index *index, sqlite3_stmt *statement)
{
    int rc = statement ? sqlite3_step(statement) : SQLITE_DONE;
    if (rc != SQLITE_ROW && rc != SQLITE_DONE)
        index->failure = rc;
    return rc == SQLITE_ROW;
}

static const char *text_at(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

static sqlite3_stmt *prepare(struct index *index, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (index->failure == SQLITE_OK)
        index->failure = sqlite3_prepare_v2(index->db, sql, -1, &statement, NULL);
    return statement;
}

static void read_state(struct index *index)
{
    struct err ignored;
    sqlite3_stmt *statement =
        prepare(index, "SELECT json, user_version FROM state, pragma_user_version");
    bool is_ours = next_row(index, statement) && sqlite3_column_int(statement, 1) == INDEX_FORMAT;
    const char *text = is_ours ? text_at(statement, 0) : "";
    struct json *json = json_parse(text, strlen(text), &ignored);
    if (!json || fields_from_json(state_fields, &index->state, json, &ignored) < 0)
        index->failure = SQLITE_NOTADB;
    index->state.bytes = index->status.st_size;
    json_free(json);
    sqlite3_finalize(statement);
}

static void read_files(struct index *index)
{
    sqlite3_stmt *statement =
        prepare(index, "SELECT id, path, language, hash FROM files ORDER BY id");
    while (next_row(index, statement)) {
        const char *path = text_at(statement, 1), *language = text_at(statement, 2);
        *ARRAY_PUSH(index->files, index->n_files) =
            (struct indexed_file){sqlite3_column_int64(statement, 0),
                                  index_folder_key(path),
                                  xstrdup(path),
                                  xstrdup(language),
                                  (uint64_t)sqlite3_column_int64(statement, 3),
                                  kind_is_format(language)};
    }
    sqlite3_finalize(statement);
}

/* Immutable, or SQLite would lock the file and look for a journal at every statement. */
static void connect_to(struct index *index)
{
    struct buf uri = {0};
    buf_add_str(&uri, "file:");
    for (const char *at = index->path; *at; at++)
        buf_printf(&uri, "%%%02x", (unsigned char)*at);
    buf_add_str(&uri, "?immutable=1");
    int flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX;
    index->failure = sqlite3_open_v2(uri.data, &index->db, flags, NULL);
    buf_release(&uri);
    /* One transaction for its whole life saves every statement from opening its own. */
    if (index->failure == SQLITE_OK)
        index->failure =
            sqlite3_exec(index->db, "PRAGMA cache_size = -8192; BEGIN", NULL, NULL, NULL);
}

struct index *index_open(const char *path, struct err *err)
{
    struct stat status;
    if (stat(path, &status) < 0) {
        if (errno == ENOENT)
            err_set(err, ERR_NOT_FOUND, "there is no index at %s", path);
        else
            err_set_errno(err, "cannot open %s", path);
        return NULL;
    }
    struct index *index = xcalloc(1, sizeof *index);
    index->path = xstrdup(path);
    index->status = status;
    connect_to(index);
    read_state(index);
    read_files(index);
    for (size_t i = 0; i < N_QUERIES; i++)
        index->statements[i] = prepare(index, queries[i]);
    if (tables_check(index, NULL, err) == 0)
        return index;
    index_close(index);
    return NULL;
}

void index_close(struct index *index)
{
    if (!index)
        return;
    for (size_t i = 0; i < N_QUERIES; i++)
        sqlite3_finalize(index->statements[i]);
    sqlite3_close(index->db);
    for (size_t i = 0; i < index->n_files; i++) {
        free(index->files[i].path);
        free(index->files[i].language);
    }
    vectors_release(&index->vectors);
    free(index->files);
    free(index->path);
    free(index);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev && a->st_size == b->st_size;
}

bool index_is_replaced(const struct index *index)
{
    struct stat now;
    return stat(index->path, &now) < 0 || !is_same_file(&now, &index->status);
}

const struct vectors *tables_vectors(struct index *index)
{
    char *folder = path_folder(index->path), *path = xasprintf("%s/" SOURCE_VECTORS, folder);
    struct stat now = {0};
    if (stat(path, &now) < 0 || !index->vectors.map ||
        !is_same_file(&now, &index->vectors_status)) {
        vectors_release(&index->vectors);
        index->vectors = vectors_open(path);
        index->vectors_status = now;
    }
    free(path);
    free(folder);
    return &index->vectors;
}

const struct index_state *index_state(const struct index *index)
{
    return &index->state;
}

int tables_check(struct index *index, struct passages *found, struct err *err)
{
    int failure = index->failure;
    index->failure = SQLITE_OK;
    if (failure == SQLITE_OK)
        return 0;
    if (found)
        passages_release(found);
    return fail(err, "%s is damaged, or from another Kennel (%s)" REMEDY "refresh the source",
                index->path, sqlite3_errstr(failure));
}

const struct indexed_file *tables_files(const struct index *index, size_t *count)
{
    *count = index->n_files;
    return index->files;
}

static int compare_id(const void *id, const void *file)
{
    int64_t a = *(const int64_t *)id, b = ((const struct indexed_file *)file)->id;
    return (a > b) - (a < b);
}

const struct indexed_file *tables_file(const struct index *index, int64_t id)
{
    if (index->n_files == 0)
        return NULL;
    return bsearch(&id, index->files, index->n_files, sizeof *index->files, compare_id);
}

const struct indexed_file *tables_file_named(const struct index *index, const char *path)
{
    for (size_t i = 0; path && i < index->n_files; i++) {
        if (strcmp(index->files[i].path, path) == 0)
            return &index->files[i];
    }
    return NULL;
}

void tables_add_file_text(struct index *index, const struct indexed_file *file, struct buf *out)
{
    sqlite3_stmt *statement = index->statements[FILE_TEXT];
    sqlite3_bind_int64(statement, 1, PASSAGE_ID(file->id, 0));
    sqlite3_bind_int64(statement, 2, PASSAGE_ID(file->id + 1, 0));
    while (next_row(index, statement))
        buf_add_str(out, text_at(statement, 0));
    sqlite3_reset(statement);
}

static int64_t id_beside(struct index *index, enum query query, int64_t place)
{
    sqlite3_stmt *statement = index->statements[query];
    sqlite3_bind_int64(statement, 1, place);
    int64_t id = next_row(index, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return id;
}

int64_t tables_passage_at(struct index *index, const struct indexed_file *file, int line)
{
    return id_beside(index, PASSAGE_AT, PASSAGE_ID(file->id, line));
}

int64_t tables_passage_after(struct index *index, int64_t id)
{
    return id_beside(index, PASSAGE_AFTER, id);
}

bool tables_read_passage(struct index *index, int64_t id, struct stored_passage *passage)
{
    sqlite3_stmt *statement = index->statements[PASSAGE];
    const struct indexed_file *file = tables_file(index, PASSAGE_FILE(id));
    sqlite3_bind_int64(statement, 1, id);
    bool found = file && next_row(index, statement);
    if (found)
        *passage =
            (struct stored_passage){file, PASSAGE_LINE(id), sqlite3_column_int(statement, 0),
                                    xstrdup(text_at(statement, 1)), xstrdup(text_at(statement, 2))};
    sqlite3_reset(statement);
    return found;
}

void stored_passage_release(struct stored_passage *passage)
{
    free(passage->names);
    free(passage->text);
    *passage = (struct stored_passage){0};
}

/* A term has no quote in it, and between quotes nothing else is an operator. */
size_t tables_postings(struct index *index, const struct term *terms, size_t n_terms, int64_t from,
                       int64_t to, int64_t *ids, size_t most)
{
    struct buf match = {0};
    for (size_t i = 0; i < n_terms; i++)
        buf_printf(&match, "\"%s\" ", terms[i].text);
    sqlite3_stmt *statement = index->statements[POSTINGS];
    sqlite3_bind_text(statement, 1, buf_detach(&match), -1, free);
    sqlite3_bind_int64(statement, 2, from);
    sqlite3_bind_int64(statement, 3, to);
    size_t count = 0;
    while (count < most && next_row(index, statement))
        ids[count++] = sqlite3_column_int64(statement, 0);
    sqlite3_reset(statement);
    return count;
}

static struct definition definition_of(const struct indexed_file *file, sqlite3_stmt *row)
{
    return (struct definition){
        .file = file,
        .name = xstrdup(text_at(row, 1)),
        .owner = xstrdup(text_at(row, 2)),
        .head = xstrdup(text_at(row, 3)),
        .line = sqlite3_column_int(row, 4),
        .is_member = sqlite3_column_int(row, 5),
        .kind = sqlite3_column_int(row, 6),
    };
}

static void add_definition(const struct index *index, sqlite3_stmt *row, struct definitions *found)
{
    const struct indexed_file *file =
        tables_file(index, PASSAGE_FILE(sqlite3_column_int64(row, 0)));
    if (file)
        *ARRAY_PUSH(found->items, found->count) = definition_of(file, row);
}

void tables_add_definitions(struct index *index, enum definition_key key, struct span text,
                            int64_t folder, size_t most, struct definitions *found)
{
    size_t end = found->count + most;
    for (size_t outside = folder == 0; outside <= 1; outside++) {
        sqlite3_stmt *statement = index->statements[(size_t)key * 2 + outside];
        sqlite3_bind_text(statement, 1, text.text, (int)text.len, SQLITE_TRANSIENT);
        sqlite3_bind_int64(statement, 2, folder);
        while (found->count < end && next_row(index, statement))
            add_definition(index, statement, found);
        sqlite3_reset(statement);
    }
}

bool tables_definition_at(struct index *index, const struct indexed_file *file, int line,
                          struct definition *definition)
{
    sqlite3_stmt *statement = index->statements[DEFINITION_AT];
    sqlite3_bind_int64(statement, 1, PASSAGE_ID(file->id, 0));
    sqlite3_bind_int64(statement, 2, PASSAGE_ID(file->id + 1, 0));
    sqlite3_bind_int(statement, 3, line);
    bool found = next_row(index, statement);
    if (found)
        *definition = definition_of(file, statement);
    sqlite3_reset(statement);
    return found;
}

void definition_release(struct definition *definition)
{
    free(definition->name);
    free(definition->owner);
    free(definition->head);
    *definition = (struct definition){0};
}

void definitions_release(struct definitions *definitions)
{
    for (size_t i = 0; i < definitions->count; i++)
        definition_release(&definitions->items[i]);
    free(definitions->items);
    *definitions = (struct definitions){0};
}
