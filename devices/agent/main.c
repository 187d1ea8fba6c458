/* kennel-agent: joins a host to a server, and with --fetch copies the files that it is assigned. */
#include "devices/agent/agent.h"
#include "devices/agent/fetcher.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/offline.h"

#include <stdio.h>

static const char usage[] =
    "usage: kennel-agent --data DIR [--fetch]\n"
    "Runs what a server assigns to this host. `kennel worker --join URL` starts it.\n";

int main(int argc, char **argv)
{
    bool fetch = argc == 4 && str_eq(argv[3], "--fetch");
    if ((argc != 3 && !fetch) || !str_eq(argv[1], "--data")) {
        bool asked = argc == 2 && str_eq(argv[1], "--help");
        fputs(usage, asked ? stdout : stderr);
        return asked ? 0 : EXIT_NO_RETRY;
    }
    job_start();
    struct err err;
    if (offline_check("join a server", "run `kennel serve` here instead", &err) < 0 ||
        (fetch ? fetcher_run(argv[2], &err) : agent_run(argv[2], &err)) < 0)
        die(EXIT_NO_RETRY, "%s", err.message);
    return 0;
}
