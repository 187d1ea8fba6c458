/* What a server, a worker host's agent and `kennel worker` agree on. docs/worker-protocol.md
 * describes the messages. */
#pragma once

#include "lib/common/json.h"

#define JOIN_PROTOCOL_VERSION 1
#define JOIN_POLL_PATH "/infengine-v1/host-poll"
#define JOIN_MANIFEST_PATH "/infengine-v1/manifest"
#define JOIN_PIECE_PATH "/infengine-v1/piece"

#define HOST_NAME_SIZE 128
/* How a model's list of hosts names the server's own machine. */
#define HOST_NAME_OF_SERVER "server"
/* Hexadecimal digits and a NUL: a replica's tag, a bundle's version or an agent's incarnation. */
#define JOIN_ID_SIZE 17
/* A replica's worker calls its job this, and then its tag. */
#define REPLICA_JOB_PREFIX "replica-"

/* On a worker host: its settings, and what its agent and its fetcher publish. */
#define JOIN_SETTINGS_FILE "join.json"
#define JOIN_STATE_FILE "run/agent.json"
#define JOIN_ASSIGNMENTS_FILE "run/assignments.json"
#define JOIN_FETCH_FILE "run/fetch.json"
#define JOIN_FILE_MAX_BYTES (16 * MIB)

/* Of the log in one poll. */
#define JOIN_LOG_MAX_LINES 200
#define JOIN_LOG_LINE_BYTES 1000

/* Also for the name of a join token. `what` begins the message: "a host's name". */
int host_name_check(const char *name, const char *what, struct err *err);
bool join_id_is_valid(const char *id);

/* KENNEL_JOIN_TOKEN, or the first line of the file KENNEL_JOIN_TOKEN_FILE. *token is NULL where
 * neither is set; the caller frees it. */
int join_token_from_environment(char **token, struct err *err);
/* The token in `text`, less spaces and later lines. `where` names the text in a failure. */
int join_token_parse(const char *text, const char *where, char **token, struct err *err);

/* One of the files above, which the caller frees; NULL if it cannot be read. */
struct json *join_file_read(const char *data_dir, const char *name);
int join_file_write(const char *data_dir, const char *name, const struct json *json, int flags,
                    struct err *err);
