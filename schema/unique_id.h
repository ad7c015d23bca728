/* unique_id.h: generates ids for artifacts whose request has no `id`. */
#ifndef SCHEMA_UNIQUE_ID_H
#define SCHEMA_UNIQUE_ID_H

constexpr int UNIQUE_ID_LENGTH = 26;

/* Writes 11 digits of the time in microseconds and 15 random digits, in Crockford's base 32, and a
 * NUL terminator. The ids sort by time, so insertions into the ledger's index are appends.
 * Thread-safe and fork-safe. */
void unique_id_generate(char id[static UNIQUE_ID_LENGTH + 1]);

#endif
