/* floors.c: times the operations that any durable scoring service must perform.
 *
 * usage: bench-floors SCRATCH_FILE */
#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/bench.h"

static constexpr int SYNC_COUNT = 2000;
static constexpr int PAUSED_SYNC_COUNT = 25;
static constexpr useconds_t PAUSE_MICROSECONDS = 4000;
static constexpr int ROUND_TRIP_COUNT = 20000;
static constexpr int SAMPLE_COUNT = 9;

static constexpr off_t PAGE_BYTES = 4096;
static constexpr ssize_t REQUEST_BYTES = 1700; /* A `score` request of 100 rows. */
static constexpr ssize_t REPLY_BYTES = 900;
static constexpr ssize_t CHUNK_BYTES = 128 << 10;
static constexpr size_t ROW_COUNT = 1 << 20;
static constexpr size_t PAIR_BYTES = 2 * ROW_COUNT * sizeof(double);

static char page[PAGE_BYTES];

static void write_page(int file, off_t page_index)
{
    if (pwrite(file, page, sizeof page, page_index * PAGE_BYTES) < 0)
        err(1, "pwrite");
}

static void sync_file(int file)
{
    if (fdatasync(file) != 0)
        err(1, "fdatasync");
}

/* Allocates the blocks before timing, because a write-ahead log overwrites existing blocks. */
static double time_sync(int file)
{
    for (int i = 0; i < SYNC_COUNT; i++)
        write_page(file, i);
    sync_file(file);

    double start = get_monotonic_seconds();
    for (int i = 0; i < SYNC_COUNT; i++) {
        write_page(file, i);
        sync_file(file);
    }
    return (get_monotonic_seconds() - start) / SYNC_COUNT;
}

/* The storage stack is idle between large requests, which adds wakeup latency to the next sync. */
static double time_sync_after_pause(int file)
{
    double seconds[PAUSED_SYNC_COUNT];

    for (int i = 0; i < PAUSED_SYNC_COUNT; i++) {
        usleep(PAUSE_MICROSECONDS);
        double start = get_monotonic_seconds();
        write_page(file, i);
        sync_file(file);
        seconds[i] = get_monotonic_seconds() - start;
    }
    return compute_quantile(seconds, PAUSED_SYNC_COUNT, 0.5);
}

static double time_round_trip(void)
{
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0)
        err(1, "socketpair");
    if (fork() == 0) {
        close(sockets[0]);
        while (recv(sockets[1], page, REQUEST_BYTES, MSG_WAITALL) > 0)
            send(sockets[1], page, REPLY_BYTES, 0);
        _exit(0);
    }
    close(sockets[1]);
    double start = get_monotonic_seconds();
    for (int i = 0; i < ROUND_TRIP_COUNT; i++)
        if (send(sockets[0], page, REQUEST_BYTES, 0) != REQUEST_BYTES ||
            recv(sockets[0], page, REPLY_BYTES, MSG_WAITALL) != REPLY_BYTES)
            err(1, "round trip");
    double seconds = (get_monotonic_seconds() - start) / ROUND_TRIP_COUNT;
    close(sockets[0]);
    wait(nullptr);
    return seconds;
}

/* One thread sends and receives, so the time excludes wakeups and cache line transfers. */
static double time_transfer_per_row(void)
{
    char *source = (char *)make_random_values(2 * ROW_COUNT);
    char *destination = (char *)make_random_values(2 * ROW_COUNT);
    double seconds[SAMPLE_COUNT];
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) != 0)
        err(1, "socketpair");
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        double start = get_monotonic_seconds();
        for (size_t offset = 0; offset < PAIR_BYTES; offset += CHUNK_BYTES)
            if (send(sockets[0], source + offset, CHUNK_BYTES, 0) != CHUNK_BYTES ||
                recv(sockets[1], destination + offset, CHUNK_BYTES, MSG_WAITALL) != CHUNK_BYTES)
                err(1, "transfer");
        seconds[i] = (get_monotonic_seconds() - start) / ROW_COUNT;
    }
    close(sockets[0]);
    close(sockets[1]);
    free(source);
    free(destination);
    return compute_quantile(seconds, SAMPLE_COUNT, 0.5);
}

static double time_hash_per_row(void)
{
    double *values = make_random_values(2 * ROW_COUNT), seconds[SAMPLE_COUNT];
    unsigned char digest[SHA256_DIGEST_LENGTH];

    for (int i = 0; i < SAMPLE_COUNT; i++) {
        double start = get_monotonic_seconds();
        SHA256((const unsigned char *)values, PAIR_BYTES, digest);
        seconds[i] = (get_monotonic_seconds() - start) / ROW_COUNT;
    }
    free(values);
    return compute_quantile(seconds, SAMPLE_COUNT, 0.5);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: bench-floors SCRATCH_FILE");
    int file = open(argv[1], O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (file < 0)
        err(1, "%s", argv[1]);
    printf("{\"sync\": %g, ", time_sync(file));
    printf("\"sync_after_pause\": %g, ", time_sync_after_pause(file));
    close(file);
    printf("\"round_trip\": %g, \"hash\": %g, \"transfer\": %g}\n", time_round_trip(),
           time_hash_per_row(), time_transfer_per_row());
    return 0;
}
