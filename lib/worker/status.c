#include "lib/worker/status.h"

#include "lib/common/fields.h"

static const char *const phase_names[N_PHASES] = {
    [PHASE_WAITING] = "waiting",
    [PHASE_DOWNLOADING] = "downloading",
    [PHASE_CONVERTING] = "converting",
    [PHASE_LOADING] = "loading",
    [PHASE_TEST_BATCH] = "test batch",
    [PHASE_SERVING] = "serving",
    [PHASE_IDLE] = "idle",
    [PHASE_OUT_OF_MEMORY] = "out of memory",
    [PHASE_FAILED] = "failed",
};

static const struct field status_fields[] = {
    FIELD(struct model_status, progress, FIELD_DOUBLE),
    FIELD(struct model_status, detail, FIELD_CHARS),
    FIELD(struct model_status, done_bytes, FIELD_INT64),
    FIELD(struct model_status, total_bytes, FIELD_INT64),
    FIELD(struct model_status, bytes_per_second, FIELD_INT64),
    FIELD(struct model_status, eta_ms, FIELD_INT64),
    FIELD(struct model_status, device, FIELD_CHARS),
    FIELD(struct model_status, on_gpu, FIELD_BOOL),
    FIELD(struct model_status, used_bytes, FIELD_INT64),
    FIELD(struct model_status, wanted_bytes, FIELD_INT64),
    FIELD(struct model_status, engine_pid, FIELD_INT),
    FIELD(struct model_status, context, FIELD_INT),
    FIELD(struct model_status, dimensions, FIELD_INT),
    {"retry_after_s", FIELD_INT, offsetof(struct model_status, failure.retry_after_s), sizeof(int)},
    {0},
};

const char *phase_name(enum phase phase)
{
    return phase_names[phase];
}

struct json *model_status_to_json(const struct model_status *status)
{
    struct json *object = json_new_object();
    json_set_str(object, "phase", phase_names[status->phase]);
    fields_to_json(status_fields, status, object);
    json_set_str(object, "cause", err_cause(&status->failure).text);
    json_set_str(object, "remedy", err_remedy(&status->failure));
    if (status->phase == PHASE_FAILED || status->phase == PHASE_OUT_OF_MEMORY ||
        status->failure.message[0])
        json_set_str(object, "code", err_code_name(status->failure.code));
    return object;
}

int model_status_from_json(const struct json *json, struct model_status *status, struct err *err)
{
    int phase = str_index(phase_names, N_PHASES, json_str(json, "phase", NULL));
    if (phase < 0)
        return fail_invalid(err, "a status has no known phase");
    const char *cause = json_str(json, "cause", "");
    *status = (struct model_status){.phase = (enum phase)phase};
    err_set(&status->failure, err_code_from_name(json_str(json, "code", "")), "%s" REMEDY "%s",
            cause, *cause ? json_str(json, "remedy", "") : "");
    int rc = fields_from_json(status_fields, status, json, err);
    status->progress = CLAMP(status->progress, 0, 1);
    return rc;
}
