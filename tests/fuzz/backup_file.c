/* A backup's bytes. Damage is refused: a part that is handed over is one that was written.
 * That needs checksums to be compared by libsodium, since libFuzzer learns them from memcmp(). */
#include "cli/backup_file.h"
#include "tests/fuzz/support/fuzz.h"

#include <sys/stat.h>

/* What the seed holds. */
static bool was_written(const struct backup_part *part)
{
    if (str_eq(part->path, "jobs.d"))
        return part->mode == (S_IFDIR | 0700) && part->offset == 0 && part->len == 0;
    return str_eq(part->path, "jobs.d/a.cfg") && part->mode == (S_IFREG | 0600) &&
           part->offset == 0 && part->len == 2 && memcmp(part->bytes, "{}", 2) == 0;
}

FUZZ_TARGET(data, len)
{
    struct err err = {0};
    struct backup_file file = {0};
    struct backup_part part;
    int rc = backup_file_open(&file, fuzz_file("backup", data, len), &err);
    for (size_t n_parts = 0; rc >= 0 && (rc = backup_file_next(&file, &part, &err)) > 0; n_parts++)
        REQUIRE(was_written(&part) && n_parts < len);
    if (rc < 0)
        require_explained(&err);
    backup_file_close(&file);
}
