#include "models/digest.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <unistd.h>

#define READ_BYTES MIB

static void start(struct digest *digest, const EVP_MD *kind)
{
    digest_release(digest);
    digest->context = EVP_MD_CTX_new();
    if (!digest->context || !EVP_DigestInit_ex(digest->context, kind, NULL))
        BUG("OpenSSL cannot start a hash");
}

void digest_start_sha256(struct digest *digest)
{
    start(digest, EVP_sha256());
}

void digest_start_git_blob(struct digest *digest, int64_t size)
{
    char header[32];
    int len = snprintf(header, sizeof header, "blob %lld", (long long)size);
    start(digest, EVP_sha1());
    digest_add(digest, header, len + 1);
}

void digest_add(struct digest *digest, const void *bytes, size_t len)
{
    EVP_DigestUpdate(digest->context, bytes, len);
}

int64_t digest_add_file(struct digest *digest, const char *path, struct progress *progress,
                        struct err *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    char *chunk = xmalloc(READ_BYTES);
    int64_t total = 0;
    ssize_t len;
    while ((len = read(fd, chunk, READ_BYTES)) > 0) {
        digest_add(digest, chunk, len);
        progress_jump(progress, len);
        total += len;
    }
    if (len < 0)
        total = fail_errno(err, "cannot read %s", path);
    free(chunk);
    close(fd);
    return total;
}

void digest_finish(struct digest *digest, char hex[DIGEST_HEX_SIZE])
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    EVP_DigestFinal_ex(digest->context, bytes, &len);
    for (size_t i = 0; i < len; i++)
        snprintf(hex + 2 * i, 3, "%02x", bytes[i]);
    digest_release(digest);
}

void digest_release(struct digest *digest)
{
    EVP_MD_CTX_free(digest->context);
    digest->context = NULL;
}
