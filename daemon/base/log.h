/* log.h: writes one line per event to standard error or syslog. Thread-safe. */
#ifndef DAEMON_BASE_LOG_H
#define DAEMON_BASE_LOG_H

/* Replaces control characters with '?', so that client input cannot forge a log line. */
[[gnu::format(printf, 1, 2)]]
void log_event(const char *format, ...);

/* Sends subsequent events to syslog, for a daemon that has detached from its terminal. */
void log_enable_syslog(void);

#endif
