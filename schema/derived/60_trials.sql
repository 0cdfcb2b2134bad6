-- What `memprof try` measured. memprof-views(7) describes every column.

DROP VIEW IF EXISTS baselines;
CREATE VIEW baselines AS
SELECT b.session_id, b.step, b.batch, b.runs, b.step_time_ns, b.spread_ns, b.bytes, b.basis,
       CASE WHEN b.bytes NOT NULL THEN s.level END AS level,
       b.peak_memory_bytes, b.wall_ns, b.outputs, b.output_difference, b.output_note, b.notes
FROM trial b JOIN session s ON s.id = b.session_id
WHERE b.id = 0;

DROP VIEW IF EXISTS trials;
CREATE VIEW trials AS
SELECT own.id AS session_id,  -- NULL where it has none, or that has been removed
       t.session_id AS baseline_id, t.remedy, t.status, t.predicted_saved_bytes, t.saved_bytes,
       CAST(round(b.step_time_ns * (1 - 1 / t.speedup)) AS INTEGER) AS saved_ns,
       t.output_difference, t.id, t.layers, t.batch, t.recommended, t.reason, t.runs,
       t.step_time_ns, t.spread_ns, t.speedup, t.speedup_low, t.speedup_high, t.noise_percent,
       t.predicted_saved_bytes_low, t.predicted_saved_bytes_high,
       t.predicted_saved_ns, t.bytes, t.basis,
       CASE WHEN t.bytes NOT NULL THEN s.level END AS level,
       t.peak_memory_bytes, max(t.warm_up_ns - b.warm_up_ns, 0) AS startup_ns, t.wall_ns,
       t.outputs, t.output_tolerance, t.output_note, t.notes, t.last_output
FROM trial t
JOIN trial b ON b.session_id = t.session_id AND b.id = 0
JOIN session s ON s.id = t.session_id
LEFT JOIN session own ON own.id = t.trial_session_id
WHERE t.id > 0;

DROP VIEW IF EXISTS trial_lines;
CREATE VIEW trial_lines AS
SELECT session_id AS baseline_id, trial_id, position, remedy, file, before_line, text
FROM trial_line;
