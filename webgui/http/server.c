#include "webgui/http/server.h"

#include "lib/common/file.h"
#include "lib/common/json.h"
#include "webgui/core/config.h"
#include "webgui/core/loop.h"
#include "webgui/http/dispatch.h"
#include "webgui/http/listener.h"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#define LOCAL_MAX_CONNECTIONS 1024
#define OTHER_DESCRIPTORS 128
/* Connections that have been dropped, and that libmicrohttpd has yet to close. */
#define MAX_CLOSING_CONNECTIONS 16
#define PEM_MAX_BYTES MIB

struct port {
    struct http_origin origin;
    struct listener *listener;
    struct MHD_Daemon *daemon;
    size_t max_silent; /* connections that have yet to send a byte */
    struct watch watch;
    struct timer next_run;
};

static struct port public_port, local_port;
static struct buf certificate, private_key;
static char *url, *public_url;

static void run_daemon(void *context)
{
    struct port *port = context;
    timer_stop(&port->next_run);
    MHD_run(port->daemon);
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (!timer_running(&port->next_run) && MHD_get_timeout(port->daemon, &timeout_ms) == MHD_YES)
        timer_start(&port->next_run, (int64_t)MIN(timeout_ms, INT32_MAX), run_daemon, port);
}

static void wake_port(struct http_origin *origin)
{
    struct port *port = CONTAINER_OF(origin, struct port, origin);
    timer_start(&port->next_run, 0, run_daemon, port);
}

static unsigned max_descriptors(const struct port *port)
{
    return (unsigned)port->origin.max_connections + MAX_CLOSING_CONNECTIONS;
}

static void add_connection(void *context, int fd, const struct sockaddr *peer, socklen_t peer_len,
                           bool speaks_tls)
{
    struct port *port = context;
    unsigned n_open =
        MHD_get_daemon_info(port->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
    if (speaks_tls != port->origin.is_tls) {
        connection_refuse_scheme(fd, peer, speaks_tls, listener_port(port->listener));
    } else if (n_open >= max_descriptors(port) || !connection_make_room(&port->origin)) {
        connection_refuse_crowd(fd, port->origin.max_connections);
    } else {
        MHD_add_connection(port->daemon, fd, peer, peer_len);
        wake_port(&port->origin);
    }
}

/* Paths are matched as they were sent, so that %2F in a name is not a slash. */
static size_t leave_escaped(void *unused, struct MHD_Connection *connection, char *text)
{
    (void)unused, (void)connection;
    return strlen(text);
}

static struct MHD_Daemon *start_daemon(struct port *port)
{
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, private_key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    bool tls = port->origin.is_tls;
    unsigned flags = MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET;
    /* A little later than connection.h's deadline, which can tell the client why. */
    unsigned silence_s = (unsigned)(config.client_timeout_ms / 1000) + 2;
    // clang-format off
    return MHD_start_daemon(flags | (tls ? MHD_USE_TLS : 0), 0, NULL, NULL, dispatch_advance, &port->origin,
        MHD_OPTION_NOTIFY_COMPLETED, dispatch_complete, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, connection_open_or_close, &port->origin,
        MHD_OPTION_URI_LOG_CALLBACK, connection_begin_request, NULL,
        MHD_OPTION_UNESCAPE_CALLBACK, leave_escaped, NULL,
        MHD_OPTION_CONNECTION_LIMIT, max_descriptors(port),
        MHD_OPTION_CONNECTION_TIMEOUT, silence_s,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BLOCK_BYTES,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_ARRAY, tls ? tls_options : &tls_options[ARRAY_LEN(tls_options) - 1],
        MHD_OPTION_END);
    // clang-format on
}

static int open_port(struct port *port, const char *host, int number, struct err *err)
{
    port->origin.wake = wake_port;
    port->daemon = start_daemon(port);
    if (!port->daemon && port->origin.is_tls)
        return fail(err,
                    "cannot serve HTTPS with %s and %s" REMEDY
                    "they must be a PEM certificate chain and its "
                    "own PEM key, without a passphrase",
                    config.tls_cert, config.tls_key);
    if (!port->daemon)
        return fail_errno(err, "cannot start libmicrohttpd");
    int epoll_fd = MHD_get_daemon_info(port->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    loop_watch(&port->watch, epoll_fd, EPOLLIN, run_daemon, port);
    port->listener = listener_open(host, number, port->max_silent, add_connection, port, err);
    return port->listener ? 0 : -1;
}

static void share_out_descriptors(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = MIN(limit.rlim_max, 65536);
    setrlimit(RLIMIT_NOFILE, &limit);
    unsigned usable = (unsigned)MAX(limit.rlim_cur, 2 * OTHER_DESCRIPTORS) - OTHER_DESCRIPTORS;
    size_t eighth = usable / 8;
    local_port.max_silent = local_port.origin.max_connections = MIN(eighth, LOCAL_MAX_CONNECTIONS);
    size_t left =
        usable - max_descriptors(&local_port) - local_port.max_silent - MAX_CLOSING_CONNECTIONS;
    public_port.origin.max_connections = MIN(left - eighth, SERVER_MAX_CONNECTIONS);
    public_port.max_silent = MIN(left - public_port.origin.max_connections, SERVER_MAX_CONNECTIONS);
}

static void name_urls(void)
{
    bool everywhere = str_eq(config.host, "0.0.0.0") || str_eq(config.host, "::");
    const char *host = everywhere ? "127.0.0.1" : config.host;
    url = xasprintf(strchr(host, ':') ? "%s://[%s]:%d%s" : "%s://%s:%d%s",
                    config.tls_cert ? "https" : "http", host, listener_port(public_port.listener),
                    config.base_path);
    public_url = xstrdup(config.public_url ? config.public_url : url);
    if (str_ends_with(public_url, "/"))
        public_url[strlen(public_url) - 1] = '\0';
}

static int publish_address(const char *path, struct err *err)
{
    struct json *address = json_new_object();
    char *local_url = xasprintf("http://127.0.0.1:%d", listener_port(local_port.listener));
    json_set_str(address, "url", url);
    json_set_str(address, "local_url", local_url);
    json_set_int(address, "pid", getpid());
    json_set_int(address, "port", listener_port(public_port.listener));
    json_set_int(address, "watchdog_pid", getppid());
    int rc = json_publish(path, address, PUBLISH_VOLATILE, err);
    free(local_url);
    json_free(address);
    return rc;
}

/* With --port 0, a web process that replaces a crashed one takes the same port: clients have it. */
static int wanted_port(const char *address_path)
{
    struct err ignored;
    struct json *before = config.port ? NULL : json_parse_file(address_path, MIB, &ignored);
    bool same_watchdog = json_int(before, "watchdog_pid", 0) == getppid();
    int port = same_watchdog ? (int)json_int(before, "port", 0) : config.port;
    json_free(before);
    return port;
}

int server_start(struct err *err)
{
    if (config.tls_cert && (file_read(config.tls_cert, PEM_MAX_BYTES, &certificate, err) < 0 ||
                            file_read(config.tls_key, PEM_MAX_BYTES, &private_key, err) < 0))
        return fail_within(err, "HTTPS");
    public_port.origin.is_tls = config.tls_cert != NULL;
    local_port.origin.is_local_port = true;
    share_out_descriptors();

    char *path = data_path("run/server.json");
    int rc = open_port(&public_port, config.host, wanted_port(path), err);
    if (rc == 0)
        rc = open_port(&local_port, "127.0.0.1", 0, err);
    if (rc == 0) {
        name_urls();
        rc = publish_address(path, err);
    }
    free(path);
    return rc;
}

const char *server_url(void)
{
    return url;
}

const char *server_public_url(void)
{
    return public_url;
}

bool server_is_loopback(void)
{
    return listener_is_loopback(public_port.listener);
}
