#include "lib/common/job_template.h"

#include "lib/common/file.h"
#include "lib/common/paths.h"

#include <unistd.h>

#define MAX_TEMPLATE_BYTES MIB

static char *job_path(const char *data_dir, const char *name)
{
    return xasprintf("%s/jobs.d/%s.cfg", data_dir, name);
}

static char *template_path(const char *data_dir, const char *name)
{
    char *own = job_path(data_dir, name);
    if (file_exists(own))
        return own;
    free(own);
    char *relative = xasprintf("jobs.d/%s.cfg", name), *shipped = shipped_path(relative);
    free(relative);
    return shipped;
}

static struct json *read_template(const char *data_dir, const char *name, struct err *err)
{
    char *path = template_path(data_dir, name);
    struct json *file = json_parse_file(path, MAX_TEMPLATE_BYTES, err);
    if (file && json_type(json_get(file, "command_line")) != JSON_ARRAY) {
        err_set(err, ERR_INTERNAL, "the template %s has no command_line list", path);
        json_free(file);
        file = NULL;
    }
    free(path);
    return file;
}

struct json *job_template_fill(const char *data_dir, const char *name, const struct json *arguments,
                               const struct json *keys, struct err *err)
{
    struct json *file = read_template(data_dir, name, err);
    if (!file)
        return NULL;
    JSON_EACH (argument, arguments)
        json_push(json_edit(file, "command_line"), json_copy(argument));
    JSON_EACH (key, keys)
        if (!json_first(json_get(file, json_key(key))))
            json_set(file, json_key(key), json_copy(key));
    json_remove(file, "unfinished");
    return file;
}

int job_file_write(const char *data_dir, const char *name, const struct json *job, struct err *err)
{
    char *path = job_path(data_dir, name);
    int rc = json_publish(path, job, PUBLISH_VOLATILE | PUBLISH_SECRET, err);
    free(path);
    return rc;
}

void job_file_remove(const char *data_dir, const char *name)
{
    char *path = job_path(data_dir, name);
    unlink(path);
    free(path);
}
