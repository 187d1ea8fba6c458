#include "lib/join/join.h"

#include "lib/common/decode.h"
#include "lib/common/file.h"

#include <ctype.h>

#define TOKEN_MAX_BYTES 1023
#define TOKEN_FILE_MAX_BYTES (64 * KIB)

int host_name_check(const char *name, const char *what, struct err *err)
{
    bool valid = !str_empty(name) && strlen(name) < HOST_NAME_SIZE && isalnum((unsigned char)*name);
    for (const char *at = name; valid && *at; at++)
        valid = isalnum((unsigned char)*at) || strchr("._-", *at);
    if (valid)
        return 0;
    return fail_invalid(err,
                        "%s starts with a letter or digit, holds only ASCII letters, digits and "
                        "\". _ -\", and is at most %d bytes long",
                        what, HOST_NAME_SIZE - 1);
}

bool join_id_is_valid(const char *id)
{
    return id && strlen(id) == JOIN_ID_SIZE - 1 && !id[strspn(id, "0123456789abcdef")];
}

int join_token_parse(const char *text, const char *where, char **token, struct err *err)
{
    text += strspn(text, " \t\r\n");
    size_t len = strcspn(text, "\r\n");
    while (len > 0 && strchr(" \t", text[len - 1]))
        len--;
    bool valid = len > 0 && len <= TOKEN_MAX_BYTES;
    for (size_t i = 0; valid && i < len; i++)
        valid = isprint((unsigned char)text[i]);
    if (!valid)
        return fail_invalid(err, "%s must hold a token of 1 to %d printable ASCII characters",
                            where, TOKEN_MAX_BYTES);
    *token = xstrndup(text, len);
    return 0;
}

int join_token_from_environment(char **token, struct err *err)
{
    const char *given = getenv("KENNEL_JOIN_TOKEN"), *path = getenv("KENNEL_JOIN_TOKEN_FILE");
    *token = NULL;
    if (!str_empty(given))
        return join_token_parse(given, "KENNEL_JOIN_TOKEN", token, err);
    if (str_empty(path))
        return 0;
    struct buf text = {0};
    int rc = file_read_text(path, TOKEN_FILE_MAX_BYTES, &text, err) < 0
                 ? fail_within(err, "the join token's file")
                 : join_token_parse(buf_str(&text), path, token, err);
    buf_release(&text);
    return rc;
}

struct json *join_file_read(const char *data_dir, const char *name)
{
    struct err ignored;
    char *path = xasprintf("%s/%s", data_dir, name);
    struct json *json = json_parse_file(path, JOIN_FILE_MAX_BYTES, &ignored);
    free(path);
    return json;
}

int join_file_write(const char *data_dir, const char *name, const struct json *json, int flags,
                    struct err *err)
{
    char *path = xasprintf("%s/%s", data_dir, name);
    int rc = json_publish(path, json, flags, err);
    free(path);
    return rc;
}
