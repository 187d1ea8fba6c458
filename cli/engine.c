/* kennel engine install. */
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"
#include "lib/card/engine.h"
#include "lib/card/vllm.h"
#include "lib/common/file.h"
#include "lib/common/offline.h"

/* It writes to this terminal, so its progress and its complaints are the user's to see. */
static int run_step(const char *const *argv, const char *remedy, struct err *err)
{
    pid_t pid;
    int status = 0;
    fflush(stdout);
    errno = posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *)argv, environ);
    if (errno || waitpid(pid, &status, 0) < 0)
        return fail(err, "cannot run %s: %s" REMEDY "%s", argv[0], strerror(errno), remedy);
    if (status != 0)
        return fail(err, "`%s %s %s` failed, as it says above" REMEDY "%s", path_base_name(argv[0]),
                    argv[1], argv[2], remedy);
    return 0;
}

/* A Python environment cannot be moved, so it is a link that makes a whole one current. */
static int make_current(const char *link, const char *folder, struct err *err)
{
    char *fresh = xasprintf("%s.new", link);
    unlink(fresh);
    int rc = symlink(path_base_name(folder), fresh) < 0 ? fail_errno(err, "cannot create %s", fresh)
                                                        : file_rename_durably(fresh, link, err);
    free(fresh);
    return rc;
}

static int install_vllm(const char *link, const char *folder, struct err *err)
{
    char *python = xasprintf("%s/bin/python", folder);
    const char *create[] = {"python3", "-m", "venv", folder, NULL};
    const char *install[] = {python,
                             "-m",
                             "pip",
                             "install",
                             "--no-cache-dir",
                             "--only-binary=vllm",
                             ("vllm==" VLLM_VERSION),
                             NULL};
    printf("Installing vLLM " VLLM_VERSION
           " into %s. With PyTorch and CUDA that takes about 12 GB.\n",
           folder);
    bool failed =
        run_step(create, "install Python 3.11 or later, and its venv module (python3-venv)", err) <
            0 ||
        run_step(install, "mend that and run this again; PIP_INDEX_URL names a mirror", err) < 0 ||
        make_current(link, folder, err) < 0;
    free(python);
    return failed ? -1 : 0;
}

static int install_engine(const struct invocation *call, struct err *err)
{
    if (!str_eq(call->operands[0], engine_name(ENGINE_VLLM)))
        return fail_invalid(err, "only vllm is installed this way" REMEDY
                                 "the other engines come with Kennel");
    if (offline_check("install vLLM", "name one that is installed in --vllm", err) < 0)
        return -1;
    char *link = vllm_install_folder(call->data_dir), *folder = xasprintf("%s-" VLLM_VERSION, link);
    int rc = folder_create(folder, err) < 0 ? -1 : install_vllm(link, folder, err);
    if (rc == 0)
        puts("vLLM is installed. `kennel model set NAME --engine vllm` moves a model to it.");
    free(folder);
    free(link);
    return rc;
}

const struct command engine_install_command = {
    .name = "engine install",
    ONE_OPERAND("vllm"),
    .summary = "Install vLLM " VLLM_VERSION ", for a large team on NVIDIA GPUs",
    .run = install_engine,
};
