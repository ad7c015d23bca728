/* main.c: starts pairscored's layers, runs the event loop, and stops them in reverse order. */
#include <fcntl.h>
#include <jansson.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/log.h"
#include "daemon/base/pages.h"
#include "daemon/detach.h"
#include "daemon/lock_file.h"
#include "daemon/net/msgpack_rpc.h"
#include "daemon/notify.h"
#include "daemon/replace.h"
#include "daemon/rpc/dispatch.h"
#include "daemon/service/upgrade.h"

constexpr uint64_t TICK_INTERVAL_MS = 1000;
constexpr uint64_t ON_DEMAND_IDLE_TIMEOUT_MS = 1500;

/* During shutdown, long reads are interrupted first, and then undrained connections are closed. */
constexpr int TICKS_BEFORE_INTERRUPT = 2;
constexpr int TICKS_BEFORE_FORCE_CLOSE = 5;

static const int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    struct options options;
    struct lock_file lock; /* Not held while `copy` is served. */
    struct temporary_copy copy;
    struct service service;
    struct dispatcher dispatcher;
    struct server server;
    struct pool hash_pool;
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(SIGNALS)];
    uv_timer_t timer;
    uv_prepare_t before_poll;
    int shutdown_tick_count;
    bool needs_restart;  /* It is stopping only because its files changed. */
    bool has_had_client; /* Since the daemon was last idle. */
};

static void begin_shutdown(struct daemon *daemon, const char *cause)
{
    if (!daemon->server.connections.is_stopping)
        log_event("stopping: %s", cause);
    server_stop(&daemon->server);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->loop->data;

    if (number == SIGHUP) {
        server_reload_certificate(&daemon->server);
        return;
    }
    daemon->needs_restart = false;
    begin_shutdown(daemon, strsignal(number));
}

/* After `rm pairscore.db`, the next client must not connect to the daemon of the deleted file. */
static void stop_if_ledger_changed(struct daemon *daemon)
{
    const struct ledger_files *locked = &daemon->lock.ledger;
    /* The file may have been replaced after it was locked and before it was opened. */
    bool is_locked = daemon->service.copy || file_matches_path(&locked->identity, locked->path);

    if (daemon->server.connections.is_stopping ||
        (is_locked && !ledger_has_changed_externally(daemon->service.ledger)))
        return;
    daemon->needs_restart = !daemon->options.on_demand;
    begin_shutdown(daemon, "another process deleted, moved or overwrote the ledger or its WAL");
}

static void check_files(struct daemon *daemon)
{
    stop_if_ledger_changed(daemon);
    if (daemon->server.connections.is_stopping)
        return;
    if (!daemon->service.copy)
        lock_file_repair(&daemon->lock);
    server_repair_socket(&daemon->server);
}

static void *open_session(void *dispatcher, struct connection *connection)
{
    struct daemon *daemon = CONTAINER_OF(dispatcher, struct daemon, dispatcher);

    daemon->has_had_client = true;
    stop_if_ledger_changed(daemon);
    return daemon->server.connections.is_stopping
               ? nullptr
               : msgpack_rpc_protocol.open(dispatcher, connection);
}

/* An idle on-demand daemon leaves every commit in the ledger's file, and keeps only caches. */
static void on_before_poll(uv_prepare_t *handle)
{
    struct daemon *daemon = handle->loop->data;

    if (daemon->service.is_copy_outdated)
        begin_shutdown(daemon, "the temporary copy is outdated");
    if (!daemon->has_had_client || daemon->server.connections.count > 0)
        return;
    daemon->has_had_client = false;
    if (daemon->service.copy)
        begin_shutdown(daemon, "the client of the temporary copy has disconnected");
    else
        ledger_flush_wal(daemon->service.ledger);
}

static void on_tick(uv_timer_t *timer)
{
    struct daemon *daemon = timer->loop->data;
    struct server *server = &daemon->server;

    check_files(daemon);
    server_check_timeouts(server);
    array_cache_trim(&daemon->service.arrays);
    pages_trim();
    if (server->connections.budget.used == 0)
        malloc_trim(0);

    daemon->shutdown_tick_count += server->connections.is_stopping;
    if (daemon->shutdown_tick_count == TICKS_BEFORE_INTERRUPT)
        ledger_interrupt(daemon->service.ledger);
    if (daemon->shutdown_tick_count == TICKS_BEFORE_FORCE_CLOSE)
        server_force_close(server);
    if (daemon->options.on_demand && server->connections.count == 0 &&
        uv_now(timer->loop) - server->connections.last_close_time_ms >= ON_DEMAND_IDLE_TIMEOUT_MS)
        begin_shutdown(daemon, "idle timeout");
}

static void finish_startup(struct daemon *daemon)
{
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        uv_signal_start(&daemon->signals[i], on_signal, SIGNALS[i]);
    }
    uv_timer_init(&daemon->loop, &daemon->timer);
    uv_timer_start(&daemon->timer, on_tick, TICK_INTERVAL_MS, TICK_INTERVAL_MS);
    log_event("the ledger %s is ready", daemon->options.service.ledger_path);
    if (daemon->options.on_demand) {
        uv_prepare_init(&daemon->loop, &daemon->before_poll);
        uv_prepare_start(&daemon->before_poll, on_before_poll);
        puts(daemon->lock.socket_path);
        detach_finish();
    } else {
        notify_ready();
    }
}

/* Closing a signal's handle restores its default action, which would cut the shutdown short. */
static void block_signals(void)
{
    sigset_t signals;

    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

static void close_handle(uv_handle_t *handle, void *)
{
    if (!uv_is_closing(handle))
        uv_close(handle, nullptr);
}

/* The hash pool leaves one core to the event loop, which reads the bytes that it hashes. */
static bool start_threads(struct daemon *daemon, struct error *error)
{
    size_t thread_count = daemon->options.thread_count;
    bool started = pool_start(&daemon->hash_pool, thread_count > 1 ? thread_count - 1 : 1, true);

    started &= dispatcher_start(&daemon->dispatcher, &daemon->service, &daemon->loop, thread_count);
    return started ||
           fail(error, ERROR_INTERNAL, "cannot start the worker threads; lower --threads");
}

static bool run_server(struct daemon *daemon, struct error *error)
{
    struct server *server = &daemon->server;

    if (daemon->options.on_demand && !detach_begin(error))
        return false;
    if (uv_loop_init(&daemon->loop) != 0)
        return fail(error, ERROR_INTERNAL, "cannot start the event loop");
    daemon->loop.data = daemon;
    daemon->options.service.upgrade = upgrade_ledger;
    if (!service_start(&daemon->service, &daemon->options.service, error)) {
        uv_loop_close(&daemon->loop);
        return false;
    }

    server->options = daemon->options.server;
    server->connections.protocol = msgpack_rpc_protocol;
    server->connections.protocol.open = open_session;
    server->connections.protocol_context = &daemon->dispatcher;
    server->connections.hash_pool = &daemon->hash_pool;
    daemon->service.statistics.message_bytes_max = &server->options.limits.message_bytes_max;
    daemon->service.statistics.connection_count = &server->connections.count;
    daemon->service.statistics.buffered_bytes = &server->connections.budget.used;

    bool started = start_threads(daemon, error);
    if (server_start(server, &daemon->loop, error) && started) {
        finish_startup(daemon);
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
    } else {
        started = false;
        server_stop(server);
    }

    /* The other threads stop first, because they signal the loop. */
    dispatcher_stop(&daemon->dispatcher);
    pool_stop(&daemon->hash_pool);
    service_stop(&daemon->service);
    block_signals();
    uv_walk(&daemon->loop, close_handle, nullptr);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    if (started)
        log_event("stopped");
    if (daemon->needs_restart) /* A service manager restarts a daemon that fails. */
        return fail(error, ERROR_STORAGE_FAILED,
                    "the ledger's files changed; restart the daemon once they are in place");
    return started;
}

static bool serve_ledger(struct daemon *daemon, struct error *error)
{
    daemon->options.service.ledger_path = daemon->lock.ledger.path;
    daemon->options.server.socket_path = daemon->lock.socket_path;
    if (!daemon->options.on_demand && daemon->lock.ledger.identity.st_size == 0)
        log_event("creating the ledger %s", daemon->lock.ledger.path);
    return run_server(daemon, error);
}

static bool serve_temporary_copy(struct daemon *daemon, struct error *error)
{
    struct temporary_copy *copy = &daemon->copy;

    if (!temporary_copy_create(copy, daemon->lock.ledger.path, error))
        return false;
    lock_file_release(&daemon->lock);
    format_sibling_path(daemon->lock.socket_path, copy->path, "socket");
    daemon->options.service.copy = copy;
    daemon->options.service.ledger_path = copy->path;
    daemon->options.server.socket_path = daemon->lock.socket_path;
    bool served = run_server(daemon, error);
    temporary_copy_remove(copy);
    return served;
}

/* Acquiring the lock has stopped the daemon. Prints its kind, and the replaced ledger's path. */
static bool finish_stop(const struct daemon *daemon, struct error *error)
{
    const char *replacement_path = daemon->options.replacement_path;
    enum holder_kind kind = daemon->lock.stopped_kind;
    char kept_path[PATH_MAX] = "";

    if (replacement_path &&
        !replace_ledger(&daemon->lock.ledger, replacement_path, kept_path, error))
        return false;
    printf("%s%s%s\n",
           kind == HOLDER_PERMANENT   ? "permanent"
           : kind == HOLDER_ON_DEMAND ? "on-demand"
                                      : "none",
           *kept_path ? " " : "", kept_path);
    return true;
}

static void configure_process(void)
{
    /* A closed standard descriptor would be reused for a socket, which would receive the log. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    umask(077);
    setlocale(LC_CTYPE, "C.UTF-8"); /* For character_decode. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGIO, SIG_IGN);   /* For file_wait_for_writers. */
    signal(SIGXFSZ, SIG_IGN); /* A file-size limit is then a storage failure like any other. */
    json_object_seed(0);

    /* Few arenas, since each reserves 64 MiB of address space; and no trimming between requests,
     * since on_tick trims when the daemon is idle. */
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

int main(int argc, char **argv)
{
    static struct daemon daemon;
    struct error error;
    bool succeeded = false;

    configure_process();
    if (!options_parse(&daemon.options, argc, argv, &error))
        return report_failure(&error);
    if (daemon.options.on_demand)
        close_inherited_descriptors();

    switch (lock_file_acquire(&daemon.lock, &daemon.options, &error)) {
    case LOCK_FAILED:
        return report_failure(&error);
    case LOCK_SERVED_ELSEWHERE:
        puts(daemon.lock.socket_path);
        return EXIT_SUCCESS;
    case LOCK_SHARED:
        succeeded = serve_temporary_copy(&daemon, &error);
        break;
    case LOCK_ACQUIRED:
        succeeded = daemon.options.stops_daemon ? finish_stop(&daemon, &error)
                                                : serve_ledger(&daemon, &error);
        break;
    }
    lock_file_release(&daemon.lock);
    return succeeded ? EXIT_SUCCESS : report_failure(&error);
}
