/* An uploaded archive, made of [{"name", "text"?, "link"?, "hard"?}]. Only plain files come out,
 * within the limits, and none outside the target. */
#include "lib/common/file.h"
#include "sources/unpack.h"
#include "tests/fuzz/support/fuzz.h"

#include <archive.h>
#include <archive_entry.h>
#include <ftw.h>

#define MAX_BYTES 200

static char *target;
static int64_t n_bytes;

static void add_entry(struct archive *archive, const struct json *about)
{
    const char *text = json_str(about, "text", ""), *link = json_str(about, "link", NULL);
    const char *name = json_str(about, "name", "");
    struct archive_entry *entry = archive_entry_new();
    /* Even if the check under test fails, nothing is written outside this process's folder. */
    char *kept_near = xasprintf("%s%.40s", *name == '/' ? fuzz_folder() : "", name);
    archive_entry_set_pathname(entry, kept_near);
    archive_entry_set_mode(entry, (link ? AE_IFLNK : AE_IFREG) | 0777);
    archive_entry_set_symlink(entry, link ? ".." : NULL);
    archive_entry_set_hardlink(entry, json_str(about, "hard", NULL) ? "a" : NULL);
    archive_entry_set_size(entry, (int64_t)strlen(text));
    if (archive_write_header(archive, entry) >= ARCHIVE_WARN)
        archive_write_data(archive, text, strlen(text));
    archive_entry_free(entry);
    free(kept_near);
}

static const char *write_archive(const struct json *entries)
{
    const char *path = fuzz_file("upload", "", 0);
    struct archive *archive = archive_write_new();
    archive_write_set_format_gnutar(archive);
    REQUIRE(archive_write_open_filename(archive, path) == ARCHIVE_OK);
    JSON_EACH (entry, entries)
        add_entry(archive, entry);
    archive_write_free(archive);
    return path;
}

static int check_entry(const char *path, const struct stat *about, int kind, struct FTW *place)
{
    (void)kind, (void)place;
    if (S_ISDIR(about->st_mode) || str_eq(path + strlen(fuzz_folder()), "/upload"))
        return 0;
    REQUIRE(str_starts_with(path, target) && path[strlen(target)] == '/');
    REQUIRE(S_ISREG(about->st_mode) && about->st_nlink == 1);
    n_bytes += about->st_size;
    return 0;
}

FUZZ_JSON_TARGET(entries)
{
    struct err err = {0};
    /* Deeper than a name of 40 bytes can climb. */
    target = xasprintf("%s/1/2/3/4/5/6/7/8/9/10/11/12/13/files", fuzz_folder());
    struct unpack_limits limits = {.bytes = MAX_BYTES, .entries = 8};
    if (unpack_archive(write_archive(entries), target, limits, NULL, &err) < 0)
        require_explained(&err);
    n_bytes = 0;
    nftw(fuzz_folder(), check_entry, 32, FTW_PHYS);
    REQUIRE(n_bytes <= MAX_BYTES);
    file_remove_tree(target, &err);
    free(target);
}
