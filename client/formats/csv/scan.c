/* Threads claim chunks of the body, read them in parallel, and append them in order. A chunk starts
 * at a line boundary, which may be inside a quoted cell, so a chunk that does not start where its
 * predecessor ended is read again from there. Lines are counted only to report an error. */
#include "client/formats/csv/scan.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

#include "client/formats/spool.h"

constexpr size_t CHUNK_BYTES = 512 * 1024;
constexpr size_t THREADS_MAX = 8;
constexpr size_t TASKS_PER_THREAD = 2; /* One to read while another waits to be appended. */

struct chunk_task {
    const char *start, *limit;
    struct csv_chunk chunk;
    bool is_finished, has_succeeded;
};

struct scan {
    const struct csv_query *query;
    size_t task_capacity;

    /* Guards the following members. A task belongs to its thread until it is finished. */
    pthread_mutex_t lock;
    pthread_cond_t task_appended;
    struct chunk_task tasks[THREADS_MAX * TASKS_PER_THREAD]; /* A ring of task_capacity. */
    size_t claimed_count, appended_count;
    const char *claimed_end;
    const char *appended_end; /* Every row before it is in `outputs`. */
    size_t row_count;
    struct csv_skipped_rows skipped_rows;
    struct spool outputs[INPUTS_MAX]; /* Encoded like the outputs of a chunk. */
    bool has_failed;
    struct error *error;
};

/* Reads a chunk without a line number, so its error message is discarded. */
static bool try_read_chunk(struct csv_chunk *chunk, const char *start, const char *limit)
{
    return csv_chunk_read(chunk, (struct source_position){start, 0}, limit, &(struct error){});
}

static void add_hashes(const struct input *input, const msgpack_sbuffer *output)
{
    const struct value_hash *hash = (const struct value_hash *)output->data;

    for (size_t offset = 0; offset < output->size; offset += input->column_count * sizeof *hash)
        for (size_t i = 0; i < input->column_count; i++)
            fingerprint_add_row(&input->fingerprints[i], *hash++);
}

static bool append_task(struct scan *scan, struct chunk_task *task)
{
    struct csv_chunk *chunk = &task->chunk;
    const char *start = scan->appended_end;
    bool ok =
        task->start == start ? task->has_succeeded : try_read_chunk(chunk, start, task->limit);

    if (!ok &&
        !csv_chunk_read(chunk, csv_advance_position(scan->query->table->body, start, SIZE_MAX),
                        task->limit, scan->error))
        return false;
    for (size_t i = 0; i < scan->query->input_count; i++) {
        if (scan->query->inputs[i]->kind == INPUT_FINGERPRINTS)
            add_hashes(scan->query->inputs[i], &chunk->outputs[i]);
        else
            spool_write(&scan->outputs[i], chunk->outputs[i].data, chunk->outputs[i].size);
    }
    for (size_t i = 0; i < chunk->skipped_rows.count; i++)
        csv_add_skipped_row(&scan->skipped_rows, i < COUNT_OF(chunk->skipped_rows.starts)
                                                     ? chunk->skipped_rows.starts[i]
                                                     : nullptr);
    scan->appended_end = chunk->end;
    scan->row_count += chunk->row_count;
    return true;
}

static void append_finished_tasks(struct scan *scan)
{
    while (!scan->has_failed && scan->appended_count < scan->claimed_count) {
        struct chunk_task *task = &scan->tasks[scan->appended_count % scan->task_capacity];
        if (!task->is_finished)
            break;
        scan->has_failed = !append_task(scan, task);
        scan->appended_count++;
    }
    pthread_cond_broadcast(&scan->task_appended);
}

/* Returns nullptr at the end of the table or after a failure. Chunks shrink towards the end, so
 * that the threads finish at about the same time. */
static struct chunk_task *claim_task(struct scan *scan)
{
    const char *end = scan->query->table->end;

    while (!scan->has_failed && scan->claimed_count - scan->appended_count == scan->task_capacity)
        pthread_cond_wait(&scan->task_appended, &scan->lock);
    if (scan->has_failed || scan->claimed_end >= end)
        return nullptr;
    struct chunk_task *task = &scan->tasks[scan->claimed_count++ % scan->task_capacity];
    size_t size = MIN((size_t)(end - scan->claimed_end) / 2, CHUNK_BYTES);
    task->chunk.query = scan->query;
    task->start = scan->claimed_end;
    task->limit = csv_find_next_line(task->start + size, end);
    task->is_finished = false;
    scan->claimed_end = task->limit;
    return task;
}

static void *run_worker(void *argument)
{
    struct scan *scan = argument;

    pthread_mutex_lock(&scan->lock);
    for (struct chunk_task *task; (task = claim_task(scan));) {
        pthread_mutex_unlock(&scan->lock);
        task->has_succeeded = try_read_chunk(&task->chunk, task->start, task->limit);
        pthread_mutex_lock(&scan->lock);
        task->is_finished = true;
        append_finished_tasks(scan);
    }
    pthread_mutex_unlock(&scan->lock);
    return nullptr;
}

static size_t choose_thread_count(const struct csv_table *table)
{
    size_t chunk_count = (size_t)(table->end - table->body.pointer) / CHUNK_BYTES;
    cpu_set_t cpus;

    if (chunk_count < 2 || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        return 1;
    size_t cpu_count = (size_t)CPU_COUNT(&cpus);
    return MIN(MIN(chunk_count, cpu_count), THREADS_MAX);
}

/* The calling thread is one of the workers. */
static void run_workers(struct scan *scan)
{
    size_t thread_count = choose_thread_count(scan->query->table), started_count = 0;
    pthread_t threads[THREADS_MAX - 1];

    scan->task_capacity = thread_count * TASKS_PER_THREAD;
    while (started_count + 1 < thread_count &&
           pthread_create(&threads[started_count], nullptr, run_worker, scan) == 0)
        started_count++;
    run_worker(scan);
    while (started_count > 0)
        pthread_join(threads[--started_count], nullptr);
    for (size_t i = 0; i < scan->task_capacity; i++)
        csv_chunk_close(&scan->tasks[i].chunk);
}

/* Builds the list of slices that point into the length-prefixed ids of `encoded`. */
static bool index_ids(struct slice encoded, size_t row_count, msgpack_zone *zone, struct ids *ids,
                      struct error *error)
{
    struct spool spool = {};
    struct slice slices;
    uint32_t size;

    for (size_t offset = 0; offset < encoded.size; offset += sizeof size + size) {
        memcpy(&size, encoded.bytes + offset, sizeof size);
        struct slice id = {encoded.bytes + offset + sizeof size, size};
        spool_write(&spool, &id, sizeof id);
    }
    if (!spool_finish(&spool, zone, &slices, error))
        return false;
    *ids = (struct ids){.count = row_count, .strings = (const struct slice *)slices.bytes};
    return true;
}

static bool store_result(struct scan *scan, size_t input_index, msgpack_zone *zone,
                         struct error *error)
{
    struct input *input = scan->query->inputs[input_index];
    struct shape shape = {1, {(int64_t)scan->row_count}};
    struct slice output;

    if (input->kind == INPUT_FINGERPRINTS)
        return true;
    if (!spool_finish(&scan->outputs[input_index], zone, &output, error))
        return false;
    input->from_text = true;
    if (input->kind == INPUT_IDS)
        return index_ids(output, scan->row_count, zone, &input->ids, error);
    if (input->column_count > 1 || input->kind == INPUT_MATRIX)
        shape.axes[shape.ndim++] = (int64_t)input->column_count;
    input->array = (struct array){DTYPE_FLOAT64, shape, output.bytes, output.size};
    return true;
}

bool csv_scan_table(const struct csv_query *query, struct csv_skipped_rows *skipped_rows,
                    msgpack_zone *zone, struct error *error)
{
    struct scan scan = {
        .query = query,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .task_appended = PTHREAD_COND_INITIALIZER,
        .claimed_end = query->table->body.pointer,
        .appended_end = query->table->body.pointer,
        .error = error,
    };

    /* An earlier scan with another decimal mark may have added rows. */
    for (size_t i = 0; i < query->input_count; i++)
        for (size_t j = 0; query->inputs[i]->fingerprints && j < query->inputs[i]->column_count;
             j++)
            query->inputs[i]->fingerprints[j] = (struct fingerprint){};
    run_workers(&scan);
    *skipped_rows = scan.skipped_rows;
    bool ok = !scan.has_failed;
    for (size_t i = 0; i < query->input_count; i++) {
        ok = ok && store_result(&scan, i, zone, error);
        spool_discard(&scan.outputs[i]);
    }
    return ok;
}
