#include "lib/common/random.h"

#include <errno.h>
#include <sys/random.h>

void random_fill(void *out, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t got = getrandom((char *)out + done, len - done, 0);
        if (got < 0 && errno != EINTR)
            BUG("getrandom: %s", strerror(errno));
        done += (size_t)MAX(got, 0);
    }
}

void random_hex(char *out, size_t size)
{
    random_fill(out, size - 1);
    for (size_t i = 0; i + 1 < size; i++)
        out[i] = "0123456789abcdef"[out[i] & 15];
    out[size - 1] = '\0';
}
