/* limits.h: limits on the contents of one message. docs/operations.md lists them for users. */
#ifndef SCHEMA_LIMITS_H
#define SCHEMA_LIMITS_H

constexpr int MESSAGE_BYTES_DEFAULT = 1 << 30;
constexpr int MESSAGE_DEPTH_MAX = 16;         /* msgpack-c's own limit is 32. */
constexpr int MESSAGE_ELEMENTS_MAX = 1 << 25; /* List items plus map keys and values. */
constexpr int SHAPE_AXES_MAX = 8;

/* An id, evaluation, version, label key, array name or token name. */
constexpr int NAME_BYTES_MAX = 512;
/* A reason, note or label value. */
constexpr int NOTE_BYTES_MAX = 16'384;

constexpr int LABELS_MAX = 128;
constexpr int OUTPUTS_MAX = 65'536;      /* Columns of a multi-output pair. */
constexpr int GROUPS_MAX = 100'000;      /* Distinct group ids in one call. */
constexpr int BATCH_ITEMS_MAX = 100'000; /* Artifacts, ids, names or parts in one call. */
constexpr int FILTER_VALUES_MAX = 1000;  /* Values of one list filter. */
constexpr int PAGE_ITEMS_DEFAULT = 100;
constexpr int PAGE_ITEMS_MAX = 10'000;

/* The scores of all groups under all the metrics of one call. */
constexpr int GROUP_RESULT_BYTES_MAX = 256 << 20;

#endif
