#include "daemon/base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <syslog.h>

#include "schema/character.h"
#include "schema/timestamp.h"

static atomic_bool uses_syslog;

static void replace_unsafe_characters(char *text)
{
    for (char *end = text + strlen(text); text < end;) {
        wint_t character;
        size_t size = character_decode((struct slice){text, (size_t)(end - text)}, &character);

        if (!character_is_safe(character))
            memset(text, '?', size);
        text += size;
    }
}

void log_event(const char *format, ...)
{
    char line[2048];
    va_list arguments;

    va_start(arguments);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    replace_unsafe_characters(line);
    if (uses_syslog)
        syslog(LOG_INFO, "%s", line);
    else
        fprintf(stderr, "%s %s\n", format_timestamp(timestamp_get_current()).text, line);
}

void log_enable_syslog(void)
{
    openlog("pairscored", LOG_PID, LOG_DAEMON);
    uses_syslog = true;
}
