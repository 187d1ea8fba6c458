/* kennel-models: downloads and converts a model, and writes its card. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>

#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"
#include "lib/engine/engine.h"
#include "models/hub/probe.h"
#include "models/pull.h"

static const char usage[] =
    "usage: kennel-models [--data DIR] pull SOURCE [--name NAME] [--terminal] [--safetensors]\n"
    "       kennel-models shape PATH [--status FILE]\n"
    "       kennel-models [--data DIR] probe SOURCE\n"
    "\n"
    "SOURCE is a catalogue name, OWNER/NAME[:QUANT], a GGUF file, or a folder of\n"
    "safetensors[:QUANT]. `kennel model` runs this program.\n";

/* Takes the value. */
static void print_json(struct json *json)
{
    struct buf text = {0};
    json_print(&text, json);
    puts(buf_str(&text));
    buf_release(&text);
    json_free(json);
}

static int run_pull(const struct pull_request *request)
{
    engine_start(false);
    job_report_ready();
    return pull_model(request);
}

/* With a path, it reports there as a job does, instead of printing. */
static struct progress_file shape_report;

static int run_shape(const struct pull_request *request)
{
    struct card card = {0};
    struct err err;
    engine_start(false);
    job_report_ready();
    if (pull_preview(request->source, &card, &err) < 0) {
        log_error("%s", err.message);
        progress_file_publish(&shape_report, "failed", 0, NULL, &err);
        return -1;
    }
    struct json *shape = model_shape_to_json(&card.shape), *figures = json_new_object();
    json_set(shape, "roles", roles_to_json(card.roles));
    json_set(figures, "shape", shape);
    if (!shape_report.path)
        print_json(json_copy(shape));
    progress_file_publish(&shape_report, "done", 1, figures, NULL);
    return 0;
}

static int run_probe(const struct pull_request *request)
{
    print_json(hub_probe(request->data_dir, request->source));
    return 0;
}

static const char *const command_names[] = {"pull", "shape", "probe"};
static int (*const commands[])(const struct pull_request *) = {run_pull, run_shape, run_probe};

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"data", required_argument, NULL, 'd'},
        {"name", required_argument, NULL, 'n'},
        {"terminal", no_argument, NULL, 't'},
        {"status", required_argument, NULL, 's'},
        {"safetensors", no_argument, NULL, 'w'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct pull_request request = {0};
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
        if (option == 'd')
            request.data_dir = optarg;
        else if (option == 'n')
            request.name = optarg;
        else if (option == 's')
            shape_report.path = optarg;
        else if (option == 't')
            request.terminal = true;
        else if (option == 'w')
            request.safetensors = true;
        else
            break;
    }
    const char *name = option == -1 && argc - optind == 2 ? argv[optind] : "";
    int command = str_index(command_names, ARRAY_LEN(command_names), name);
    if (command < 0) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_NO_RETRY;
    }

    job_start();
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error, like a full disk */
    char *data_dir = data_dir_resolve(request.data_dir);
    request.data_dir = data_dir;
    request.source = argv[optind + 1];
    int rc = commands[command](&request);
    free(data_dir);
    return rc < 0 ? EXIT_NO_RETRY : 0;
}
