/* The data directory and the port. */
#include "cli/doctor.h"
#include "lib/common/data_lock.h"
#include "lib/common/file.h"
#include "lib/common/units.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define DISK_TO_START (100 * MIB)   /* the database and the logs */
#define DISK_FOR_DEFAULTS (5 * GIB) /* the default models of a host with no GPU */

/* The data directory, or before the first start the folder that it would be made in. */
static char *nearest_existing(const char *path)
{
    char *nearest = xasprintf("%s", path);
    while (!file_exists(nearest) && strlen(nearest) > 1) {
        char *parent = path_folder(nearest);
        free(nearest);
        nearest = parent;
    }
    return nearest;
}

struct finding doctor_disk(const struct patient *patient)
{
    static const char remedy[] = "Free some space, or choose another place with --data.";
    struct statvfs disk;
    char *folder = nearest_existing(patient->data_dir);
    int error = statvfs(folder, &disk) < 0 ? errno : 0;
    free(folder);
    if (error)
        return doctor_find(VERDICT_FAILED, "Choose another place with --data.", "%s: %s",
                           patient->data_dir, strerror(error));
    int64_t free_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
    enum verdict verdict = free_bytes < DISK_TO_START       ? VERDICT_FAILED
                           : free_bytes < DISK_FOR_DEFAULTS ? VERDICT_WARNING
                                                            : VERDICT_OK;
    return doctor_find(verdict, remedy, "%s free for %s%s", format_size(free_bytes).text,
                       patient->data_dir, verdict ? ", where models take gigabytes" : "");
}

/* 0, or why the server's bind would fail. */
static int try_bind(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    if (fd < 0)
        return errno;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    int error = bind(fd, address->ai_addr, address->ai_addrlen) < 0 ? errno : 0;
    close(fd);
    return error;
}

static bool find_own_server(const char *data_dir, struct finding *finding)
{
    struct err ignored;
    char *path = xasprintf("%s/run/server.json", data_dir);
    struct json *server = data_lock_is_held(data_dir) ? json_parse_file(path, MIB, &ignored) : NULL;
    const char *url = json_str(server, "url", NULL);
    if (url)
        *finding = doctor_find(VERDICT_OK, NULL, "Kennel is running at %s", url);
    json_free(server);
    free(path);
    return url != NULL;
}

struct finding doctor_port(const struct patient *patient)
{
    struct finding running;
    if (find_own_server(patient->data_dir, &running))
        return running;
    char port[8];
    snprintf(port, sizeof(port), "%d", patient->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE}, *addresses;
    int rc = getaddrinfo(patient->host, port, &hints, &addresses);
    if (rc != 0)
        return doctor_find(VERDICT_FAILED, "Give --host an address of this machine.", "%s: %s",
                           patient->host, gai_strerror(rc));
    int error = try_bind(addresses);
    freeaddrinfo(addresses);
    if (!error)
        return doctor_find(VERDICT_OK, NULL, "port %s of %s is free", port, patient->host);
    const char *remedy =
        error == EADDRINUSE
            ? "Stop the program that has it (`ss -ltnp` names it), or choose another with --port."
        : error == EACCES ? "Choose a port above 1023 with --port."
                          : "Give --host an address of this machine.";
    return doctor_find(VERDICT_FAILED, remedy, "cannot listen on port %s of %s: %s", port,
                       patient->host, strerror(error));
}

static struct finding check_access(const char *path, int mode)
{
    struct stat about;
    if (stat(path, &about) < 0)
        return (struct finding){0};
    if ((mode & X_OK) && !S_ISDIR(about.st_mode))
        return doctor_find(VERDICT_FAILED, "Move it away, or choose another place with --data.",
                           "%s is not a folder", path);
    if (access(path, mode) < 0)
        return doctor_find(
            VERDICT_FAILED,
            "Give it to this user with chown -R, or choose another place with --data.",
            "UID %d cannot write %s, which belongs to UID %d: %s", (int)getuid(), path,
            (int)about.st_uid, strerror(errno));
    if (str_ends_with(path, ".token") && (about.st_mode & (S_IRWXG | S_IRWXO)))
        return doctor_find(VERDICT_WARNING, "Run chmod 600 on it.",
                           "other users can read the secret %s", path);
    return (struct finding){0};
}

struct finding doctor_permissions(const struct patient *patient)
{
    static const char *const entries[] = {"jobs.d/",      "run/",          "logs/",
                                          "models/",      "kennel.db",     "admin.token",
                                          "worker.token", "metrics.token", "hub.token"};
    char *folder = nearest_existing(patient->data_dir);
    struct finding worst = check_access(folder, W_OK | X_OK);
    free(folder);
    for (size_t i = 0; i < ARRAY_LEN(entries); i++) {
        char *path = xasprintf("%s/%s", patient->data_dir, entries[i]);
        struct finding finding =
            check_access(path, str_ends_with(path, "/") ? W_OK | X_OK : R_OK | W_OK);
        if (finding.verdict > worst.verdict)
            worst = finding;
        free(path);
    }
    return worst.verdict ? worst
                         : doctor_find(VERDICT_OK, NULL, "UID %d can write %s", (int)getuid(),
                                       patient->data_dir);
}
