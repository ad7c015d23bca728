/* notify.h: reports readiness to a service manager, by the protocol of sd_notify(3). */
#ifndef DAEMON_NOTIFY_H
#define DAEMON_NOTIFY_H

/* Does nothing unless $NOTIFY_SOCKET is set. A failure is logged. */
void notify_ready(void);

#endif
