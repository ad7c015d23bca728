/* version.h: the release version and the wire protocol version. */
#ifndef SCHEMA_VERSION_H
#define SCHEMA_VERSION_H

#define RELEASE_VERSION "0.1.0"
constexpr int PROTOCOL_VERSION = 1;

#endif
