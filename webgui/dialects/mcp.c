/* The Model Context Protocol over Streamable HTTP: tools that read the sources. It keeps no
 * session, and answers each POST with one JSON object, so every call is under its own credential.
 */
#include "lib/prompt/text.h"
#include "webgui/dialects/dialects.h"
#include "webgui/retrieval/search.h"

#include <inttypes.h>

#define MAX_READ_LINES 2000
#define MAX_LINE_NUMBER 100000000

enum { INVALID_CALL = -32600, NO_METHOD = -32601, INVALID_PARAMS = -32602 };

/* The newest first. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26"};

#define SOURCES_SCHEMA                                                                             \
    "\"sources\": {\"type\": \"array\", \"items\": {\"type\": \"string\"},"                        \
    " \"description\": \"Repositories to look in. Leave it out for all.\"}"
#define NAME_SCHEMA                                                                                \
    "\"name\": {\"type\": \"string\", \"description\": \"Spelt exactly, such as parse_url or "     \
    "Cart.total\"}, " SOURCES_SCHEMA

static const struct mcp_tool {
    const char *name, *description;
    const char *subject; /* the argument that it needs */
    const char *schemas; /* of its arguments, but for "limit" */
    enum query_kind kind;
    int usual_limit, max_limit;
    const char *for_nothing;
} tools[] = {
    {"search",
     "Searches the code and documents of the team's repositories, by words and by meaning. Gives "
     "the best passages with their files and lines.",
     "query",
     "\"query\": {\"type\": \"string\", \"description\": \"A question, some words or a "
     "name\"}, " SOURCES_SCHEMA,
     QUERY_QUESTION, 8, SEARCH_MAX_LIMIT, "Nothing was found."},
    {"find_definition",
     "Gives the code that defines a function, type, method or constant in the team's repositories.",
     "name", NAME_SCHEMA, QUERY_DEFINITIONS, 5, SEARCH_MAX_LIMIT,
     "No definition has that name. Try find_references, which knows every language, or search."},
    {"find_references",
     "Lists the lines that hold a name in the team's repositories: code first, then tests and "
     "documents. It matches the name, whatever its type.",
     "name", NAME_SCHEMA, QUERY_REFERENCES, 50, 1000, "No line holds that name."},
    {"read_file",
     "Reads lines of a file in one of the team's repositories, as it was last indexed.", "path",
     "\"path\": {\"type\": \"string\", \"description\": \"From the repository's root\"},"
     " \"source\": {\"type\": \"string\", \"description\": \"The repository\"},"
     " \"first_line\": {\"type\": \"integer\", \"minimum\": 1}",
     QUERY_FILE, 400, MAX_READ_LINES, "No such file is indexed. Search gives files' paths."},
};

/* Takes the value, which is the message's "result" or "error". */
static void reply(struct http_call *call, int status, const char *key, struct json *value)
{
    const struct json *id = json_get(http_json(call, &(struct err){0}), "id");
    struct json *body = json_new_object();
    json_set_str(body, "jsonrpc", "2.0");
    json_set(body, "id", id ? json_copy(id) : json_new_null());
    json_set(body, key, value);
    http_reply_json(call, status, body);
}

static void refuse(struct http_call *call, int status, int code, const char *message)
{
    struct json *error = json_new_object();
    json_set_int(error, "code", code);
    json_set_str(error, "message", message);
    reply(call, status, "error", error);
}

/* A tool's failure is a result, so that the model reads it and can mend its call. */
static void reply_with_text(struct http_call *call, const char *text, bool is_error)
{
    struct json *result = json_new_object();
    struct json *content = json_push_object(json_set_array(result, "content"));
    json_set_str(content, "type", "text");
    json_set_str(content, "text", text);
    json_set_bool(result, "isError", is_error);
    reply(call, 200, "result", result);
}

static void add_passage(struct buf *out, const struct json *passage, enum query_kind kind)
{
    int64_t first = json_int(passage, "first_line", 1), last = json_int(passage, "last_line", 1);
    int64_t in_file = json_int(passage, "file_lines", last);
    struct span text = span_of(json_str(passage, "text", ""));
    buf_printf(out, "%s: %s", json_str(passage, "source", ""), json_str(passage, "path", ""));
    if (kind == QUERY_REFERENCES) {
        buf_printf(out, ":%" PRId64 ": %s", first, text.text + span_indent(text));
        return;
    }
    if (last < first) {
        buf_printf(out, " has only %" PRId64 " lines.\n", in_file);
        return;
    }
    buf_printf(out, ":%" PRId64 "-%" PRId64 "%s%s\n", first, last,
               json_get(passage, "url") ? " " : "", json_str(passage, "url", ""));
    for (int64_t number = first; text.len > 0; number++) {
        struct span line = span_next_line(&text);
        buf_printf(out, "%" PRId64 "\t%.*s\n", number, (int)line.len, line.text);
    }
    if (last < in_file)
        buf_printf(out, "It has %" PRId64 " lines; go on with first_line %" PRId64 ".\n", in_file,
                   last + 1);
    buf_add_char(out, '\n');
}

static void reply_with_found(struct http_call *call, const struct lookup *lookup,
                             const struct err *err)
{
    if (!lookup) {
        reply_with_text(call, err->message, true);
        return;
    }
    const struct mcp_tool *tool = tools;
    while (tool->kind != lookup->queries[0].kind)
        tool++;
    struct buf text = {0};
    size_t count = json_count(lookup->found[0]);
    JSON_EACH (passage, lookup->found[0])
        add_passage(&text, passage, tool->kind);
    if (count == 0)
        buf_printf(&text, "%s\n",
                   lookup->sources.count ? tool->for_nothing : "There is no repository to read.");
    bool is_list = tool->kind == QUERY_DEFINITIONS || tool->kind == QUERY_REFERENCES;
    if (is_list && count == (size_t)lookup->limit)
        buf_add_str(&text, "That is the limit, and there may be more.\n");
    for (size_t i = 0; i < lookup->sources.count; i++)
        if (!lookup->sources.items[i].version)
            buf_printf(&text, "%s is not indexed yet.\n", lookup->sources.items[i].name);
    reply_with_text(call, buf_str(&text), count == 0 && tool->kind == QUERY_FILE);
    buf_release(&text);
}

static int read_arguments(const struct mcp_tool *tool, const struct json *arguments,
                          struct search_request *request, struct err *err)
{
    *request = (struct search_request){tool->kind, .first_line = 1, .limit = tool->usual_limit};
    if (search_read_text(arguments, tool->subject, &request->text, err) < 0 ||
        json_read_int(arguments, "limit", 1, tool->max_limit, &request->limit, err) < 0)
        return -1;
    if (tool->kind != QUERY_FILE)
        return search_read_sources(arguments, request, err);
    request->text += str_starts_with(request->text, "./") ? 2 : request->text[0] == '/';
    if (search_read_text(arguments, "source", &request->sources[request->n_sources++], err) < 0)
        return -1;
    return json_read_int(arguments, "first_line", 1, MAX_LINE_NUMBER, &request->first_line, err);
}

static void call_tool(struct http_call *call, const struct json *params)
{
    const struct mcp_tool *tool = tools;
    while (tool < tools + ARRAY_LEN(tools) && !str_eq(tool->name, json_str(params, "name", NULL)))
        tool++;
    struct err err;
    struct search_request request;
    if (tool == tools + ARRAY_LEN(tools))
        refuse(call, 200, INVALID_PARAMS, "there is no such tool; tools/list names them");
    else if (read_arguments(tool, json_get(params, "arguments"), &request, &err) < 0)
        reply_with_text(call, err.message, true);
    else
        search_start(call, &request, reply_with_found);
}

static struct json *list_tools(void)
{
    struct json *result = json_new_object(), *list = json_set_array(result, "tools");
    for (const struct mcp_tool *tool = tools; tool < tools + ARRAY_LEN(tools); tool++) {
        bool is_file = tool->kind == QUERY_FILE;
        char *schema = xasprintf(
            "{\"type\": \"object\", \"required\": [\"%s\"%s], \"properties\": {%s, \"limit\": "
            "{\"type\": \"integer\", \"minimum\": 1, \"maximum\": %d, \"description\": \"How many "
            "%s; %d if left out\"}}}",
            tool->subject, is_file ? ", \"source\"" : "", tool->schemas, tool->max_limit,
            is_file ? "lines" : "results", tool->usual_limit);
        struct json *entry = json_push_object(list);
        json_set_str(entry, "name", tool->name);
        json_set_str(entry, "description", tool->description);
        json_set(entry, "inputSchema", json_parse(schema, strlen(schema), &(struct err){0}));
        struct json *annotations = json_set_object(entry, "annotations");
        json_set_bool(annotations, "readOnlyHint", true);
        json_set_bool(annotations, "openWorldHint", false);
        free(schema);
    }
    return result;
}

static struct json *introduce(const struct caller *caller, const struct json *params)
{
    int asked = str_index(versions, ARRAY_LEN(versions), json_str(params, "protocolVersion", ""));
    struct json *result = json_new_object(), *server = json_set_object(result, "serverInfo");
    json_set_str(server, "name", "kennel");
    json_set_str(server, "version", KENNEL_VERSION);
    json_set_str(result, "protocolVersion", versions[MAX(asked, 0)]);
    json_set_object(json_set_object(result, "capabilities"), "tools");
    struct lookup *readable = lookup_new(caller, NULL, 0, NULL);
    struct buf text = {0};
    buf_add_str(&text, "These tools read the team's repositories, also those that are not checked "
                       "out here. The repositories are:");
    for (size_t i = 0; i < readable->sources.count; i++)
        buf_printf(&text, "%s %s", i ? "," : "", readable->sources.items[i].name);
    buf_add_str(&text, readable->sources.count ? "." : " none yet.");
    json_set_str(result, "instructions", buf_str(&text));
    buf_release(&text);
    lookup_cancel(readable);
    return result;
}

static void post_message(struct http_call *call)
{
    struct err err;
    const struct json *body = http_json(call, &err), *params = json_get(body, "params");
    const char *method = json_str(body, "method", NULL);
    const char *version = http_header(call, "MCP-Protocol-Version");
    if (!body)
        http_fail(call, &err);
    else if (!str_eq(json_str(body, "jsonrpc", NULL), "2.0"))
        refuse(call, 400, INVALID_CALL, "send one message of JSON-RPC 2.0");
    else if (str_eq(method, "initialize"))
        reply(call, 200, "result", introduce(http_caller(call), params));
    else if (version && str_index(versions, ARRAY_LEN(versions), version) < 0)
        refuse(call, 400, INVALID_CALL,
               "this MCP-Protocol-Version is unknown; use the one that initialize gives");
    else if (!method || !json_get(body, "id")) /* a response or a notification */
        http_reply(call, 202, NULL, "", 0);
    else if (str_eq(method, "ping"))
        reply(call, 200, "result", json_new_object());
    else if (str_eq(method, "tools/list"))
        reply(call, 200, "result", list_tools());
    else if (str_eq(method, "tools/call"))
        call_tool(call, params);
    else
        refuse(call, 200, NO_METHOD, "this server has only tools");
}

/* The router's 405 for a GET or DELETE tells a client that there is no stream and no session. */
const struct route mcp_routes[] = {
    {"POST", "/mcp", ACCESS_EDITOR, post_message, NULL, NULL},
    {0},
};
