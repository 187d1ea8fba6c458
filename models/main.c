/* kennel-models: downloads and converts a model, and writes its card. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>

#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"
#include "lib/engine/engine.h"
#include "models/pull.h"

static const char usage[] =
    "usage: kennel-models [--data DIR] pull SOURCE [--name NAME] [--terminal]\n"
    "       kennel-models shape PATH\n"
    "\n"
    "SOURCE is a catalogue name, OWNER/NAME[:QUANT], a GGUF file, or a folder of\n"
    "safetensors[:QUANT]. `kennel model` runs this program.\n";

static int print_shape(const char *source)
{
    struct model_shape shape;
    struct err err;
    if (pull_local_shape(source, &shape, &err) < 0) {
        log_error("%s", err.message);
        return -1;
    }
    struct json *json = model_shape_to_json(&shape);
    struct buf text = {0};
    json_print(&text, json);
    puts(buf_str(&text));
    buf_release(&text);
    json_free(json);
    return 0;
}

static int pull(struct pull_request request)
{
    char *data_dir = data_dir_resolve(request.data_dir);
    request.data_dir = data_dir;
    job_report_ready();
    int rc = pull_model(&request);
    free(data_dir);
    return rc;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"data", required_argument, NULL, 'd'},
        {"name", required_argument, NULL, 'n'},
        {"terminal", no_argument, NULL, 't'},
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
        else if (option == 't')
            request.terminal = true;
        else
            break;
    }
    const char *command = option == -1 && argc - optind == 2 ? argv[optind] : NULL;
    if (!str_eq(command, "pull") && !str_eq(command, "shape")) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_NO_RETRY;
    }

    job_start();
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error, like a full disk */
    engine_start(false);
    request.source = argv[optind + 1];
    int rc = str_eq(command, "pull") ? pull(request) : print_shape(request.source);
    return rc < 0 ? EXIT_NO_RETRY : 0;
}
