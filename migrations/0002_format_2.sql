-- Format 2. The new columns are NULL in older entries, which therefore keep their hashes.
ALTER TABLE entries ADD COLUMN version_unconfirmed INTEGER;
ALTER TABLE entries ADD COLUMN batch_size INTEGER;
ALTER TABLE entries ADD COLUMN batch_means ANY;
ALTER TABLE entries ADD COLUMN batch_all_pairs ANY;
ALTER TABLE entries ADD COLUMN clock_at INTEGER;
ALTER TABLE entries ADD COLUMN expires_at INTEGER;
ALTER TABLE entries ADD COLUMN groups_sha256 BLOB;
ALTER TABLE entries ADD COLUMN group_count INTEGER;
ALTER TABLE entries ADD COLUMN group_scores_sha256 BLOB;
ALTER TABLE entries ADD COLUMN pair_scale ANY;

-- Entries that were written while the clock was behind the previous entry.
CREATE INDEX entries_by_clock ON entries (clock_at) WHERE clock_at IS NOT NULL;

DROP VIEW IF EXISTS evidence;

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
       (SELECT details FROM entries WHERE kind = 'runtime' AND name = a.runtime) AS runtime_record,
       iif(a.kind = 'import', f.version_unconfirmed IS NULL, NULL) AS version_confirmed,
       f.batch_size,
       a.group_count,
       nullif(lower(hex(a.groups_sha256)), '') AS groups_sha256
FROM entries AS a
CROSS JOIN entries AS f
    ON f.seq = coalesce((SELECT max(facts) FROM entries WHERE subject = a.seq), a.seq)
WHERE a.id IS NOT NULL;
