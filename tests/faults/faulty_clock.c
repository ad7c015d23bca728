/* Shifts the real-time clock of pairscored-faulty by $FAULTY_CLOCK_OFFSET_SECONDS. */
#include <stdlib.h>
#include <time.h>

static long offset_seconds;

[[gnu::constructor]] static void read_clock_offset(void)
{
    const char *text = getenv("FAULTY_CLOCK_OFFSET_SECONDS");

    offset_seconds = text ? strtol(text, nullptr, 10) : 0;
}

/* The linker's --wrap option redirects the daemon's own calls here. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = __real_clock_gettime(clock, time);

    if (clock == CLOCK_REALTIME)
        time->tv_sec += offset_seconds;
    return result;
}
/* NOLINTEND(bugprone-reserved-identifier) */
