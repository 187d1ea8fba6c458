#include "lib/plan/worker_job.h"

struct json *worker_job_arguments(const char *model, const char *job,
                                  const struct load_settings *settings)
{
    struct json *json = load_settings_to_json(settings), *arguments = json_new_array();
    struct buf text = {0};
    json_print(&text, json);
    const char *words[] = {"--data", "%DATA%", "--model",    model,
                           "--job",  job,      "--settings", buf_str(&text)};
    for (size_t i = 0; i < ARRAY_LEN(words); i++)
        json_push(arguments, json_new_str(words[i]));
    buf_release(&text);
    json_free(json);
    return arguments;
}

void worker_job_add_options(struct json *arguments, struct json *options)
{
    struct buf text = {0};
    json_print(&text, options);
    json_push(arguments, json_new_str("--options"));
    json_push(arguments, json_new_str(buf_str(&text)));
    buf_release(&text);
    json_free(options);
}

struct json *worker_job_gpu_keys(const struct device_report *report,
                                 const struct load_settings *settings)
{
    struct json *keys = json_new_object(), *gpus = json_set_array(keys, "gpus");
    for (int g = 0; g < settings->n_gpus; g++) {
        const struct gpu_device *gpu = device_find_gpu(report, settings->gpus[g]);
        if (gpu && gpu->nvidia)
            json_push(gpus, json_new_str(gpu->id));
    }
    json_set_bool(keys, "share_gpu", true);
    return keys;
}
