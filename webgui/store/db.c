#include "webgui/store/db.h"

#include "lib/common/log.h"
#include "webgui/core/loop.h"
#include "webgui/store/migrate.h"
#include "webgui/store/statement.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

struct db_job {
    struct link link;
    char *sql;
    struct json *parameters, *rows;
    struct err err;
    db_done_fn *done;
    void *context;
};

static sqlite3 *connection;
static pthread_t thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct list jobs; /* the first stays here while it runs */
static bool closing;

static void finish_job(void *context)
{
    struct db_job *job = context;
    if (job->done)
        job->done(job->context, job->rows, job->rows ? NULL : &job->err);
    else if (!job->rows)
        log_error("%s", job->err.message);
    json_free(job->rows);
    json_free(job->parameters);
    free(job->sql);
    free(job);
}

static void *run_jobs(void *unused)
{
    pthread_mutex_lock(&lock);
    while (jobs.first || !closing) {
        struct db_job *job = LIST_ITEM(jobs.first, struct db_job, link);
        if (!job) {
            pthread_cond_wait(&changed, &lock);
            continue;
        }
        pthread_mutex_unlock(&lock);
        job->rows = statement_run(connection, job->sql, job->parameters, &job->err);
        pthread_mutex_lock(&lock);
        list_remove(&jobs, &job->link);
        loop_post(finish_job, job);
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

void db_run(const char *sql, struct json *parameters, db_done_fn *done, void *context)
{
    struct db_job *job = xmalloc(sizeof *job);
    *job = (struct db_job){
        .sql = xstrdup(sql), .parameters = parameters, .done = done, .context = context};
    pthread_mutex_lock(&lock);
    list_append(&jobs, &job->link);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

struct json *db_run_now(const char *sql, struct json *parameters, struct err *err)
{
    pthread_mutex_lock(&lock);
    while (jobs.first)
        pthread_cond_wait(&changed, &lock);
    struct json *rows = statement_run(connection, sql, parameters, err);
    pthread_mutex_unlock(&lock);
    json_free(parameters);
    return rows;
}

static struct json *printed(const struct json *value)
{
    struct buf text = {0};
    if (value)
        json_print(&text, value);
    struct json *string = json_new_str(text.data);
    buf_release(&text);
    return string;
}

struct json *db_values(const char *letters, ...)
{
    struct json *values = json_new_array();
    va_list args;
    va_start(args, letters);
    for (; *letters; letters++) {
        if (*letters == 's')
            json_push(values, json_new_str(va_arg(args, const char *)));
        else if (*letters == 'i')
            json_push(values, json_new_int(va_arg(args, int64_t)));
        else if (*letters == 'd')
            json_push(values, json_new_number(va_arg(args, double)));
        else if (*letters == 'j')
            json_push(values, printed(va_arg(args, const struct json *)));
        else
            BUG("no value has the letter %c", *letters);
    }
    va_end(args);
    return values;
}

int db_open(const char *path, struct err *err)
{
    /* SQLite would create it readable by all, and its side files take this one's mode. */
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot open %s as user %d", path, (int)geteuid());
    close(fd);
    if (sqlite3_open_v2(path, &connection, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK)
        return fail(err, "cannot open %s: %s", path, sqlite3_errmsg(connection));
    sqlite3_busy_timeout(connection, 5000);
    if (migrate(connection, path, migration_files, err) < 0)
        return fail_within(err, "%s", path);
    closing = false;
    return pthread_create(&thread, NULL, run_jobs, NULL) ? fail(err, "cannot start a thread") : 0;
}

void db_close(void)
{
    pthread_mutex_lock(&lock);
    closing = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    pthread_join(thread, NULL);
    sqlite3_close(connection);
}
