/* allocation.h: the CLI's response to an allocation failure, which is to exit. */
#ifndef CLIENT_CLI_SUPPORT_ALLOCATION_H
#define CLIENT_CLI_SUPPORT_ALLOCATION_H

/* Returns `memory`, or exits with EXIT_FAULT if it is nullptr. */
[[nodiscard, gnu::returns_nonnull]] void *check_allocation(void *memory);

#endif
