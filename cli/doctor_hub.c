/* The model hub, asked by kennel-models so that endpoint, token, proxy and CA are a download's. */
#include "cli/doctor.h"
#include "cli/this_machine.h"
#include "lib/card/catalogue.h"
#include "lib/common/offline.h"

static const char *first_default(void)
{
    size_t count;
    const struct catalogue_entry *entries = catalogue_entries(&count);
    for (size_t i = 0; i < count; i++) {
        if (entries[i].default_for)
            return entries[i].repository;
    }
    BUG("the catalogue has no default model");
}

/* Never a failure, since a server works without the hub. */
static struct finding judge(const struct json *reply, const char *repository)
{
    if (json_bool(reply, "ok", false))
        return doctor_find(VERDICT_OK, NULL, "%s offers %s", json_str(reply, "endpoint", "the hub"),
                           repository);
    bool refused = err_code_from_name(json_str(reply, "code", "")) == ERR_HUB_REFUSED;
    return doctor_find(VERDICT_WARNING,
                       refused ? "Until then, a small stand-in serves for the default models."
                               : "With no hub, serve a local file: kennel serve --model FILE.gguf",
                       "%s", json_str(reply, "message", ""));
}

struct finding doctor_hub(const struct patient *patient)
{
    if (is_offline())
        return doctor_find(VERDICT_OK, NULL, "not asked, because of --offline");
    struct err err;
    const char *repository = first_default();
    const char *argv[] = {"kennel-models", "--data", patient->data_dir, "probe", repository, NULL};
    struct json *reply = cli_run_for_json(argv, &err);
    struct finding finding =
        reply ? judge(reply, repository)
              : doctor_find(VERDICT_FAILED, "Build Kennel again with `make`.", "%s", err.message);
    json_free(reply);
    return finding;
}
