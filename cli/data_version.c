#include "cli/data_version.h"

#include "lib/common/data_swap.h"
#include "lib/common/embedded.h"

extern const struct embedded_file cli_known_migrations[];

int64_t data_version_latest(void)
{
    int64_t count = 0;
    while (cli_known_migrations[count].name)
        count++;
    return count;
}

int data_version_check(const char *data_dir, struct err *err)
{
    int64_t version = data_database_version(data_dir);
    if (version <= data_version_latest())
        return 0;
    return fail(err,
                "%s/kennel.db: a newer Kennel wrote it (format %lld, and this one reads up to "
                "%lld)" REMEDY
                "run that version, or put back the snapshot that its upgrade left beside it",
                data_dir, (long long)version, (long long)data_version_latest());
}
