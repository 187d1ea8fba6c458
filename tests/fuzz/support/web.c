/* The definitions here and in web_worker.c are linked first, and so replace the product's. */
#include "tests/fuzz/support/web.h"

#include "tests/fuzz/support/fuzz.h"
#include "webgui/core/loop.h"
#include "webgui/http/listener.h"

#include <netinet/in.h>
#include <sys/ioctl.h>

/* The real start-up, as far as its loop. */
int fuzz_web_main(int argc, char **argv);
#define main fuzz_web_main
#define loop_run() return EXIT_SUCCESS
#include "webgui/main.c" // NOLINT(bugprone-suspicious-include)
#undef loop_run

#define JSON_TYPE "Content-Type: application/json"

struct listener {
    connection_fn *accept;
    void *context;
};

static struct listener public_listener;

struct listener *listener_open(const char *host, int port, size_t max_silent, connection_fn *accept,
                               void *context, struct err *err)
{
    (void)host, (void)port, (void)max_silent, (void)err;
    if (!public_listener.accept)
        public_listener = (struct listener){accept, context};
    return &public_listener;
}

int listener_port(const struct listener *listener)
{
    (void)listener;
    return 8008;
}

bool listener_is_loopback(const struct listener *listener)
{
    return listener != NULL;
}

static void start_web(void)
{
    setenv("KENNEL_NO_DEFAULT_MODEL", "1", true);
    setenv("KENNEL_OFFLINE", "1", true);
    setenv("KENNEL_BASE_PATH", "/ai", true);
    setenv("KENNEL_TRUSTED_PROXY", "127.0.0.0/8", true);
    setenv("KENNEL_VIEWER_GROUP", "viewers", true);
    fuzz_worker.text = fuzz_worker.text ? fuzz_worker.text : "x";
    sigset_t signals;
    sigprocmask(SIG_SETMASK, NULL, &signals);
    fuzz_web_main(3, (char *[]){"kennel-web", "--data", (char *)fuzz_folder(), NULL});
    sigprocmask(SIG_SETMASK, &signals, NULL);
}

struct client {
    struct watch watch;
    struct timer leaving;
    struct buf *reply;
};

static void read_reply(void *context)
{
    struct client *client = context;
    char block[16 * KIB];
    ssize_t len = read(client->watch.fd, block, sizeof block);
    if (len > 0)
        buf_add(client->reply, block, (size_t)len);
    else
        loop_quit();
}

/* libmicrohttpd misses an end that arrives together with the last bytes, until its time-out. */
static void leave_once_read(void *context)
{
    struct client *client = context;
    int n_unread = 0;
    ioctl(client->watch.fd, TIOCOUTQ, &n_unread);
    if (n_unread > 0)
        timer_start(&client->leaving, 0, leave_once_read, client);
    else
        shutdown(client->watch.fd, SHUT_WR);
}

void fuzz_web_exchange(const char *bytes, size_t len, bool then_leave, struct buf *reply)
{
    if (!public_listener.accept)
        start_web();
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(write_all(ends[0], bytes, len) == 0);
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    public_listener.accept(public_listener.context, ends[1], (struct sockaddr *)&peer, sizeof peer,
                           false);
    struct client client = {.reply = reply};
    loop_watch(&client.watch, ends[0], EPOLLIN, read_reply, &client);
    if (then_leave)
        leave_once_read(&client);
    loop_run();
    timer_stop(&client.leaving);
    loop_unwatch(&client.watch);
    close(ends[0]);
}

struct fuzz_reply fuzz_web_call(const char *method_and_path, const char *token,
                                const struct json *body, bool then_leave)
{
    struct buf text = {0}, request = {0}, reply = {0};
    json_print(&text, body);
    buf_printf(&request, "%s HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %zu\r\n\r\n%s",
               method_and_path, token, text.len, text.data);
    fuzz_web_exchange(request.data, request.len, then_leave, &reply);
    const char *answer = strstr(buf_str(&reply), "\r\n\r\n");
    bool is_json = answer && memmem(reply.data, answer - reply.data, JSON_TYPE, strlen(JSON_TYPE));
    if (is_json) {
        struct json *parsed = json_parse(answer, strlen(answer), &(struct err){0});
        REQUIRE(parsed);
        json_free(parsed);
    }
    long status = answer ? strtol(reply.data + strlen("HTTP/1.1 "), NULL, 10) : 0;
    if (status == 500)
        BUG("%s gets %s", method_and_path, reply.data);
    buf_release(&text);
    buf_release(&request);
    buf_release(&reply);
    return (struct fuzz_reply){status, is_json};
}

const char *fuzz_web_admin_token(void)
{
    static struct buf token;
    if (!public_listener.accept)
        start_web();
    if (token.len == 0) {
        char *path = data_path("admin.token");
        REQUIRE(file_read(path, KIB, &token, &(struct err){0}) == 0);
        buf_truncate(&token, strcspn(buf_str(&token), "\n"));
        free(path);
    }
    return buf_str(&token);
}
