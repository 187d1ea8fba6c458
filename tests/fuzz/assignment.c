/* What a server sends a worker host: {"replicas", "manifest"}. Whatever it assigns, a job that the
 * agent writes is valid, runs the host's own program, and has no variable of the server's choosing.
 */
#include "devices/agent/jobs.h"
#include "devices/agent/store.h"
#include "lib/card/card.h"
#include "lib/common/file.h"
#include "tests/fuzz/support/fuzz.h"
#include "watchdog/spec.h"

#define TEMPLATE "{\"unfinished\": true, \"command_line\": [\"own\"], \"policy\": \"always_on\"}"

static void make_folder(const char *name)
{
    char *path = xasprintf("%s/%s", fuzz_folder(), name);
    REQUIRE(file_remove_tree(path, &(struct err){0}) == 0);
    REQUIRE(folder_create(path, &(struct err){0}) == 0);
    free(path);
}

/* As if each assigned model had been fetched. */
static struct json *copies_of(const struct json *replicas)
{
    struct json *copies = json_new_array();
    JSON_EACH (replica, replicas) {
        struct json *copy = json_push_object(copies);
        json_set_str(copy, "kind", "model");
        json_set_str(copy, "name", json_str(replica, "model", ""));
        json_set_str(copy, "version", json_str(replica, "version", ""));
        json_set_str(json_set_object(copy, "status"), "phase", "idle");
    }
    return copies;
}

static void check_job(const char *name)
{
    struct err err;
    struct buf text = {0};
    char *path = xasprintf("%s/jobs.d/%s", fuzz_folder(), name);
    REQUIRE(str_starts_with(name, "kennel-infer-") && file_read(path, MIB, &text, &err) == 0);
    struct spec *spec =
        spec_parse(text.data, text.len, "job", &(struct spec_places){"/", "/"}, &err);
    if (!spec)
        BUG("%s in %s", err.message, text.data);
    REQUIRE(str_eq(spec->argv[0], "own") && !spec->env[0]);
    spec_free(spec);
    buf_release(&text);
    free(path);
}

/* The card of a fetched model points at nothing but that model's own files. */
static void check_manifest(const struct json *manifest)
{
    static struct card card;
    struct err err;
    struct bundle bundle;
    make_folder("models");
    if (bundle_from_json(manifest, &bundle, &err) < 0 || bundle.kind != BUNDLE_MODEL ||
        store_begin(fuzz_folder(), &bundle, &err) < 0 ||
        store_finish(fuzz_folder(), &bundle, manifest, &err) < 0)
        return;
    char *folder = store_folder(fuzz_folder(), &bundle);
    REQUIRE(card_read(fuzz_folder(), bundle.name, &card, &err) == 0);
    REQUIRE(str_starts_with(card.path, folder) && !*card.tokenizer_path);
    free(folder);
}

FUZZ_JSON_TARGET(input)
{
    make_folder("jobs.d");
    fuzz_file("jobs.d/infer.cfg", TEMPLATE, strlen(TEMPLATE));
    struct json *copies = copies_of(json_get(input, "replicas"));
    struct json *accounts = jobs_reconcile(fuzz_folder(), json_get(input, "replicas"), copies);
    struct json *names = store_list(fuzz_folder(), "jobs.d");
    JSON_EACH (name, names)
        if (!str_eq(json_as_str(name, ""), "infer.cfg"))
            check_job(json_as_str(name, ""));
    json_free(names);
    json_free(accounts);
    json_free(copies);
    if (json_get(input, "manifest"))
        check_manifest(json_get(input, "manifest"));
}
