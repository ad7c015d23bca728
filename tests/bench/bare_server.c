/* bare_server.c: a minimal durable server, which gives the floor for bench-load's concurrent loads.
 * It reads a request, computes its SHA-256, syncs one page per group of requests, and replies. It
 * does no decoding or scoring, and has no database.
 *
 * usage: bench-bare_server SOCKET SCRATCH_FILE */
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "schema/digest.h"
#include "schema/frame.h"
#include "schema/socket_path.h"
#include "tests/bench/bench.h"

static constexpr size_t REQUEST_BYTES_MAX = 1 << 20;
static constexpr size_t MSGID_OFFSET = 2;
static constexpr size_t MSGID_BYTES = 5; /* bench-load always encodes the msgid as a uint32. */
static constexpr size_t GROUP_REPLIES_MAX = 4096;
static constexpr off_t PAGE_BYTES = 4096;
static constexpr off_t LOG_PAGE_COUNT = 64;

struct reply {
    int socket;
    char bytes[MSGID_OFFSET + MSGID_BYTES + 2]; /* [1, msgid, nil, nil] */
};

struct reply_group {
    size_t count;
    struct reply replies[GROUP_REPLIES_MAX];
};

/* The replies that wait for the next sync. */
static struct reply_group pending;
static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_pending = PTHREAD_COND_INITIALIZER;

static void *run_sync_loop(void *path)
{
    static const char page[PAGE_BYTES];
    static struct reply_group group;
    int file = open(path, O_WRONLY | O_CREAT, 0600);

    if (file < 0)
        err(1, "%s", (const char *)path);
    for (off_t round = 0;; round++) {
        pthread_mutex_lock(&pending_lock);
        while (pending.count == 0)
            pthread_cond_wait(&has_pending, &pending_lock);
        group.count = pending.count;
        memcpy(group.replies, pending.replies, group.count * sizeof *group.replies);
        pending.count = 0;
        pthread_mutex_unlock(&pending_lock);

        if (pwrite(file, page, sizeof page, round % LOG_PAGE_COUNT * PAGE_BYTES) < 0 ||
            fdatasync(file) != 0)
            err(1, "%s", (const char *)path);
        for (size_t i = 0; i < group.count; i++)
            send(group.replies[i].socket, group.replies[i].bytes, sizeof group.replies[i].bytes,
                 MSG_NOSIGNAL);
    }
}

static void queue_reply(int socket, const char *request)
{
    pthread_mutex_lock(&pending_lock);
    if (pending.count == GROUP_REPLIES_MAX)
        errx(1, "more than %zu requests are in flight", GROUP_REPLIES_MAX);
    struct reply *reply = &pending.replies[pending.count++];
    reply->socket = socket;
    char *end = mempcpy(reply->bytes, "\x94\x01", MSGID_OFFSET);
    mempcpy(mempcpy(end, request + MSGID_OFFSET, MSGID_BYTES), "\xc0\xc0", 2);
    pthread_mutex_unlock(&pending_lock);
    pthread_cond_signal(&has_pending);
}

/* Returns the request's size, or 0 if the connection is closed. */
static size_t receive_first_request(int socket, char *buffer)
{
    struct frame frame;
    size_t size = 0, consumed;

    frame_init(&frame, (struct frame_limits){REQUEST_BYTES_MAX, REQUEST_BYTES_MAX, 0});
    for (enum frame_event event = FRAME_INCOMPLETE; event == FRAME_INCOMPLETE; size += consumed) {
        ssize_t available = recv(socket, buffer + size, REQUEST_BYTES_MAX - size, MSG_PEEK);
        if (available <= 0)
            return 0;
        event = frame_scan(&frame, buffer + size, (size_t)available, &consumed);
        recv(socket, buffer + size, consumed, MSG_WAITALL);
    }
    return size;
}

static void *serve_connection(void *argument)
{
    int socket = *(int *)argument;
    char *request = allocate_array(REQUEST_BYTES_MAX, 1);
    /* All of bench-load's requests have the same size, so only the first is scanned. */
    size_t size = receive_first_request(socket, request);

    for (bool has_request = size > 0; has_request;
         has_request = recv(socket, request, size, MSG_WAITALL) == (ssize_t)size) {
        compute_sha256(request, size);
        queue_reply(socket, request);
    }
    close(socket);
    free(request);
    free(argument);
    return nullptr;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc != 3)
        errx(2, "usage: bench-bare_server SOCKET SCRATCH_FILE");
    int listener = socket_path_bind(argv[1]);
    if (listener < 0 || listen(listener, SOMAXCONN) != 0)
        err(1, "%s", argv[1]);
    pthread_create(&thread, nullptr, run_sync_loop, argv[2]);
    for (;;) {
        int *socket = allocate_array(1, sizeof *socket);
        *socket = accept(listener, nullptr, nullptr);
        if (*socket < 0 || pthread_create(&thread, nullptr, serve_connection, socket) != 0)
            err(1, "accept");
        pthread_detach(thread);
    }
}
