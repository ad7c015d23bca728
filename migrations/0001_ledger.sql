-- Every record of every kind, appended and never changed. docs/ledger.md says which kind uses which
-- column. The hash covers each non-null value with its column's position, so a later migration may
-- add columns at the end, and must leave these where they are.
CREATE TABLE entries (
    seq                       INTEGER PRIMARY KEY,
    hash                      BLOB,    -- Over the previous hash and this entry.
    kind                      TEXT,
    created_at                INTEGER, -- Microseconds since 1970; never decreases.
    created_by                TEXT,
    id                        TEXT,    -- Of an artifact, refusal or part.
    name                      TEXT,    -- Of a version, array, token, runtime or stored values.
    subject                   INTEGER, -- The artifact that a decision is about.
    facts                     INTEGER, -- The amendment that was in force at a decision.
    status                    TEXT,
    reason                    TEXT,
    metric                    TEXT,
    contract                  TEXT,
    score                     ANY,     -- A REAL, or the eight bytes of a NaN.
    reference                 ANY,
    n                         INTEGER,
    runtime                   TEXT,
    target_shape              TEXT,
    target_dtype              TEXT,
    target_sha256             BLOB,
    prediction_shape          TEXT,
    prediction_dtype          TEXT,
    prediction_sha256         BLOB,
    residual_shape            TEXT,
    residual_count            INTEGER,
    evaluation                TEXT,
    labels                    TEXT,    -- JSON.
    adapt                     TEXT,    -- The adapters that the request allowed.
    target_adapters           TEXT,    -- Those that ran.
    prediction_adapters       TEXT,
    weights_adapters          TEXT,
    weights_shape             TEXT,
    weights_dtype             TEXT,
    weights_sha256            BLOB,
    ids_sha256                BLOB,
    prediction_ids_sha256     BLOB,
    ids_checked               INTEGER,
    outputs                   BLOB,    -- Little-endian doubles.
    supersedes                TEXT,
    note                      TEXT,
    needs                     TEXT,
    rules                     TEXT,
    metric_version            TEXT,
    recorded_at               INTEGER,
    normalization             TEXT,
    kept_target_shape         TEXT,
    kept_target_dtype         TEXT,
    kept_target_sha256        BLOB,
    kept_prediction_shape     TEXT,
    kept_prediction_dtype     TEXT,
    kept_prediction_sha256    BLOB,
    kept_at                   INTEGER, -- A drop after this seq took the kept values.
    target_from_text          INTEGER,
    prediction_from_text      INTEGER,
    trust                     TEXT,
    pair_score                ANY,     -- What the contract makes of the kept pair.
    pair_refusal              TEXT,
    all_pairs                 ANY,
    source                    INTEGER, -- The first artifact in the line that it supersedes.
    explains                  TEXT,
    fingerprint               BLOB,    -- Digest of a part's sums, a merge's parts or a token.
    part_digests              BLOB,
    details                   TEXT,    -- JSON.
    affected                  INTEGER
) STRICT;

CREATE UNIQUE INDEX entries_by_id ON entries (id) WHERE id IS NOT NULL;
CREATE UNIQUE INDEX entries_by_supersedes ON entries (supersedes) WHERE supersedes IS NOT NULL;
CREATE INDEX entries_by_source ON entries (source) WHERE source IS NOT NULL;
CREATE INDEX entries_by_subject ON entries (subject) WHERE subject IS NOT NULL;
CREATE INDEX entries_by_name ON entries (kind, name) WHERE name IS NOT NULL;

-- Retained values, once for each digest, in pieces. They are there once piece 0 is.
CREATE TABLE pieces (
    sha256 BLOB NOT NULL,
    piece  INTEGER NOT NULL,
    data   BLOB NOT NULL,
    UNIQUE (sha256, piece)
) STRICT;

-- Derived from the entries, for searching. daemon/ledger/region.h gives the format.
CREATE TABLE index_pages (
    key  INTEGER PRIMARY KEY,
    data BLOB NOT NULL
) STRICT;

-- Every status that an artifact has had.
CREATE VIEW classifications AS
SELECT d.seq,
       a.id,
       d.kind AS event,
       d.status,
       d.reason,
       d.rules,
       d.note,
       strftime('%Y-%m-%dT%H:%M:%S', d.created_at / 1000000, 'unixepoch')
           || printf('.%06dZ', d.created_at % 1000000) AS decided_at,
       d.created_by AS decided_by,
       NOT EXISTS (SELECT 1 FROM entries WHERE subject = a.seq AND seq > d.seq) AS current
FROM entries AS a
JOIN entries AS d ON d.seq = a.seq OR d.subject = a.seq
WHERE a.kind IN ('score', 'import');

-- Every score as it stands: a is the artifact, d its last decision, and f its facts as amended.
CREATE VIEW scores AS
SELECT a.seq,
       a.id,
       a.kind,
       iif(typeof(a.score) = 'real', a.score, NULL) AS score,
       f.metric,
       a.contract,
       d.status,
       d.reason,
       d.status = 'valid' AND s.id IS NULL AS publishable,
       f.metric_version,
       f.evaluation,
       coalesce(f.labels, '{}') AS labels,
       strftime('%Y-%m-%dT%H:%M:%S', f.recorded_at / 1000000, 'unixepoch')
           || iif(f.recorded_at IS NULL, NULL, printf('.%06dZ', f.recorded_at % 1000000))
           AS recorded_at,
       strftime('%Y-%m-%dT%H:%M:%S', a.created_at / 1000000, 'unixepoch')
           || printf('.%06dZ', a.created_at % 1000000) AS created_at,
       a.created_by,
       a.supersedes,
       s.id AS superseded_by
FROM entries AS a
CROSS JOIN entries AS d
    ON d.seq = coalesce((SELECT max(seq) FROM entries WHERE subject = a.seq), a.seq)
CROSS JOIN entries AS f ON f.seq = coalesce(d.facts, a.seq)
LEFT JOIN entries AS s ON s.supersedes = a.id
WHERE a.kind IN ('score', 'import');

-- What was received or logged, for scores, imports, refusals and parts.
CREATE VIEW evidence AS
SELECT a.seq,
       a.id,
       a.kind,
       CASE a.kind WHEN 'refusal' THEN 'rejected' WHEN 'import' THEN 'imported' ELSE 'accepted' END
           AS decision,
       iif(a.kind = 'refusal', a.reason, NULL) AS refusal,
       f.target_shape,
       f.target_dtype,
       nullif(lower(hex(f.target_sha256)), '') AS target_sha256,
       f.target_adapters,
       f.prediction_shape,
       f.prediction_dtype,
       nullif(lower(hex(f.prediction_sha256)), '') AS prediction_sha256,
       f.prediction_adapters,
       nullif(lower(hex(f.weights_sha256)), '') AS weights_sha256,
       f.normalization,
       f.n,
       f.residual_shape,
       f.residual_count AS residual_element_count,
       a.reference AS paired_reference,
       iif(a.kind = 'score', a.score, NULL) AS observed_score,
       f.ids_checked IS NOT NULL AS ids_checked,
       nullif(lower(hex(f.ids_sha256)), '') AS ids_sha256,
       nullif(lower(hex(f.kept_target_sha256)), '') AS retained_target_sha256,
       nullif(lower(hex(f.kept_prediction_sha256)), '') AS retained_prediction_sha256,
       a.runtime,
       (SELECT details FROM entries WHERE kind = 'runtime' AND name = a.runtime) AS runtime_record
FROM entries AS a
CROSS JOIN entries AS f
    ON f.seq = coalesce((SELECT max(facts) FROM entries WHERE subject = a.seq), a.seq)
WHERE a.id IS NOT NULL;
