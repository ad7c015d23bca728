#include "schema/unique_id.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "schema/timestamp.h"

constexpr int TIME_DIGIT_COUNT = 11;

/* Entropy is buffered, because one system call per id would cost more than a small score. */
static thread_local unsigned char entropy[256];
static thread_local size_t entropy_remaining;

static void discard_entropy(void)
{
    entropy_remaining = 0;
}

static void register_fork_handler(void)
{
    pthread_atfork(nullptr, nullptr, discard_entropy);
}

static unsigned get_random_byte(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (entropy_remaining == 0) {
        pthread_once(&once, register_fork_handler);
        if (getentropy(entropy, sizeof entropy) != 0)
            abort();
        entropy_remaining = sizeof entropy;
    }
    return entropy[--entropy_remaining];
}

void unique_id_generate(char id[static UNIQUE_ID_LENGTH + 1])
{
    static constexpr char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";
    int64_t time = timestamp_get_current();

    for (int i = TIME_DIGIT_COUNT; i-- > 0; time >>= 5)
        id[i] = digits[time & 31];
    for (int i = TIME_DIGIT_COUNT; i < UNIQUE_ID_LENGTH; i++)
        id[i] = digits[get_random_byte() & 31];
    id[UNIQUE_ID_LENGTH] = '\0';
}
