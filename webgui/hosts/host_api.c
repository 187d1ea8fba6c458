/* The admin API for hosts, join tokens and where a model runs. */
#include <strings.h>

#include "lib/common/clock.h"
#include "webgui/access/join_tokens.h"
#include "webgui/core/config.h"
#include "webgui/fleet/api.h"
#include "webgui/fleet/engine.h"
#include "webgui/fleet/member.h"
#include "webgui/fleet/spread.h"
#include "webgui/fleet/view.h"
#include "webgui/hosts/agents.h"
#include "webgui/hosts/hosts.h"
#include "webgui/http/deferred.h"
#include "webgui/http/server.h"
#include "webgui/records/events.h"

/* A change on its way to the disk. */
struct change {
    struct deferred reply;
    struct secret secret;
    int64_t token_id;
    struct json *body;
};

static struct change *begin_change(struct http_call *call, const char *subject)
{
    struct change *change = xcalloc(1, sizeof *change);
    http_audit_subject(call, subject);
    deferred_begin(&change->reply, call);
    return change;
}

static struct json *token_to_json(const struct join_token *token)
{
    struct json *json = json_new_object();
    json_set_str(json, "name", token->name);
    json_set_int(json, "created_ms", token->created_ms);
    struct json *hosts = json_set_array(json, "hosts");
    HOST_EACH (host)
        if (host->token_id == token->id)
            json_push(hosts, json_new_str(host->name));
    return json;
}

static void get_hosts(struct http_call *call)
{
    struct json *body = json_new_object();
    json_set(body, "hosts", hosts_to_json());
    struct json *tokens = json_set_array(body, "tokens");
    for (size_t i = 0; i < join_tokens_count(); i++)
        json_push(tokens, token_to_json(join_tokens_at(i)));
    http_reply_json(call, 200, body);
}

static void token_stored(void *context, const struct json *rows, const struct err *err)
{
    struct change *change = context;
    struct err why;
    if (rows) {
        struct json *body = token_to_json(join_tokens_add(json_first(rows)));
        json_set_str(body, "token", change->secret.text);
        json_set_str(body, "url", server_public_url());
        json_set_bool(body, "loopback", server_is_loopback() && !config.public_url);
        deferred_reply(&change->reply, 201, body);
    } else if (err->code == ERR_CONFLICT) {
        err_set(&why, ERR_CONFLICT,
                "a join token has that name" REMEDY "choose another, or revoke it first");
        deferred_fail(&change->reply, &why);
    } else {
        deferred_fail(&change->reply, err);
    }
    status_changed();
    free(change);
}

static int check_new_token(const char *name, struct err *err)
{
    if (host_name_check(name, "a join token's \"name\"", err) < 0)
        return -1;
    if (strcasecmp(name, JOIN_TOKEN_OF_ENVIRONMENT) == 0)
        return fail_invalid(err, "that name is kept for KENNEL_JOIN_TOKEN" REMEDY "choose another");
    if (join_tokens_count() >= JOIN_TOKENS_MAX)
        return fail_as(err, ERR_CONFLICT,
                       "the server has its limit of %d join tokens" REMEDY
                       "revoke one, or let hosts share",
                       JOIN_TOKENS_MAX);
    return 0;
}

static void post_token(struct http_call *call)
{
    struct err err;
    const struct json *body = http_json(call, &err);
    const char *name = json_str(body, "name", "");
    if (!body || check_new_token(name, &err) < 0) {
        http_fail(call, &err);
        return;
    }
    struct change *change = begin_change(call, name);
    change->secret = secret_new("kennel_join_");
    db_run("INSERT INTO join_tokens (name, hash, created_ms) VALUES (?, ?, ?) RETURNING *",
           db_values("ssi", name, secret_hash(change->secret.text).hex, wall_ms()), token_stored,
           change);
}

/* `unsaved` says what holds if the write has failed. */
static void conclude(struct change *change, const struct err *err, const char *unsaved)
{
    struct err why;
    if (err) {
        err_set(&why, err->code, "%s: %s", unsaved, err->message);
        deferred_fail(&change->reply, &why);
    }
    deferred_reply(&change->reply, 200, change->body);
    status_changed();
    free(change);
}

static void token_revoked(void *context, const struct json *rows, const struct err *err)
{
    struct change *change = context;
    struct join_token *token = join_token_with_id(change->token_id);
    /* Where the disk has failed, it stays in the list, so that revoking can be tried again. */
    if (token && rows)
        join_tokens_remove(token);
    conclude(change, err, "the token is refused now, but would work again after a restart");
}

static void refuse_unknown_token(struct http_call *call, const char *name)
{
    const struct host *host = host_named(name);
    const struct join_token *its = host ? join_token_with_id(host->token_id) : NULL;
    if (its)
        http_fail_as(
            call, ERR_NOT_FOUND,
            "%s is a host; revoke its token \"%s\", which cuts off all hosts that share it",
            host->name, its->name);
    else if (host)
        http_fail_as(call, ERR_NOT_FOUND,
                     "%s has joined with the worker token; replace worker.token to cut it off",
                     host->name);
    else
        http_fail_as(call, ERR_NOT_FOUND,
                     "there is no join token \"%.128s\"; `kennel host list` shows them", name);
}

static void delete_token(struct http_call *call)
{
    struct join_token *token = join_token_named(http_path_parameter(call));
    if (!token) {
        refuse_unknown_token(call, http_path_parameter(call));
        return;
    }
    struct change *change = begin_change(call, token->name);
    change->token_id = token->id;
    change->body = token_to_json(token);
    token->hash = (struct secret_hash){""};
    HOST_EACH (host)
        if (host->token_id == token->id)
            host_forget(host, ERR_UNAUTHORIZED, "its join token has been revoked");
    db_run("UPDATE join_tokens SET revoked_ms = ? WHERE id = ?",
           db_values("ii", wall_ms(), token->id), token_revoked, change);
}

static void delete_host(struct http_call *call)
{
    struct host *host = host_named(http_path_parameter(call));
    if (!host) {
        http_fail_as(call, ERR_NOT_FOUND,
                     "there is no host \"%.128s\"; `kennel host list` shows them",
                     http_path_parameter(call));
    } else if (!host->lost) {
        http_fail_as(call, ERR_CONFLICT,
                     "%s is in contact, and would join again; stop it, or revoke its token",
                     host->name);
    } else {
        host_forget(host, ERR_CONFLICT, "the admin has removed it");
        http_reply_json(call, 200, json_new_object());
    }
}

static void rule_stored(void *change, __attribute__((unused)) const struct json *rows,
                        const struct err *err)
{
    conclude(change, err, "the change holds until Kennel stops, but was not saved");
}

/* The rule that the call asks for, and its model; or NULL, once the call is refused. */
static struct member *read_rule(struct http_call *call, struct spread_rule *rule)
{
    struct member *member = api_member(call);
    if (!member)
        return NULL;
    struct err err;
    *rule = *rule_of(member->model.name);
    const struct json *body = http_json(call, &err);
    if (!body || spread_rule_read(body, rule, &err) < 0)
        http_fail(call, &err);
    else if (!engine_of(member)->runs_on_hosts)
        http_fail_as(call, ERR_INVALID_REQUEST,
                     "%s is not run by Kennel's own engine or by vLLM, so it stays on the server",
                     member->model.name);
    else
        return member;
    return NULL;
}

static void plan_placement(struct http_call *call)
{
    struct spread_rule rule;
    if (!read_rule(call, &rule))
        return;
    struct json *body = spread_rule_to_json(&rule), *allowed = json_set_array(body, "allowed");
    HOST_EACH (host)
        if (!host->lost && spread_rule_admits(&rule, host))
            json_push(allowed, json_new_str(host->name));
    http_reply_json(call, 200, body);
}

static void patch_placement(struct http_call *call)
{
    struct spread_rule rule;
    struct member *member = read_rule(call, &rule);
    if (!member)
        return;
    struct change *change = begin_change(call, member->model.name);
    change->body = spread_rule_to_json(&rule);
    rule_set(member->model.name, &rule, rule_stored, change);
    member_demand(member);
    fleet_wake();
}

#define API "/admin/api"

const struct route host_routes[] = {
    {"GET", API "/hosts", ACCESS_VIEWER, get_hosts, NULL, NULL},
    {"DELETE", API "/hosts/{name}", ACCESS_ADMIN, delete_host, NULL, "host_forgotten"},
    {"POST", API "/join-tokens", ACCESS_ADMIN, post_token, NULL, "join_token_issued", "name"},
    {"DELETE", API "/join-tokens/{name}", ACCESS_ADMIN, delete_token, NULL, "join_token_revoked"},
    {"PATCH", API "/models/{name}/placement", ACCESS_ADMIN, patch_placement, NULL, "model_placed",
     "hosts replicas"},
    {"POST", API "/models/{name}/placement-plan", ACCESS_ADMIN, plan_placement, NULL, NULL,
     "hosts replicas"},
    {0},
};
