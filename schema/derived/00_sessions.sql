-- What is known about a session as a whole. memprof-views(7) describes every column.

CREATE TABLE derived_session (
    session_id INTEGER PRIMARY KEY,
    coverage   REAL
);

-- The analyzers' notes. Those of the collectors are facts, in table `note`.
CREATE TABLE derived_note (
    session_id INTEGER NOT NULL,
    id         INTEGER NOT NULL,
    severity   TEXT NOT NULL,
    text       TEXT NOT NULL,
    PRIMARY KEY (session_id, text)
) WITHOUT ROWID;

DROP VIEW IF EXISTS sessions;
CREATE VIEW sessions AS
SELECT s.id, s.name, s.source, d.name AS device, s.level, s.command, s.created_at, s.complete,
       x.coverage,  -- the share of the steady steps' task time that has bytes, 0 to 1
       s.vendor, s.recorded,
       (SELECT max(value)  -- a program may reset the allocator's own figure
        FROM (SELECT session_id, value FROM counter WHERE name = 'peak_memory_bytes'
              UNION ALL SELECT session_id, bytes FROM derived_memory_peak)
        WHERE session_id = s.id) AS peak_bytes
FROM session s
LEFT JOIN device d ON d.session_id = s.id
LEFT JOIN derived_session x ON x.session_id = s.id;

DROP VIEW IF EXISTS devices;
CREATE VIEW devices AS
SELECT session_id, name, assumed, bandwidth_bytes_per_s, matrix_flops_per_s, vector_flops_per_s,
       memory_bytes, l2_bytes, cores, ub_bytes, l1_bytes, l0a_bytes, l0b_bytes, l0c_bytes,
       l2_bandwidth_bytes_per_s, l2_request_bandwidth_bytes_per_s, pcie_bandwidth_bytes_per_s
FROM device;

DROP VIEW IF EXISTS notes;
CREATE VIEW notes AS
SELECT session_id, id, severity, text FROM note
UNION ALL  -- ids go on after the three that the last part may take
SELECT session_id,
       (SELECT coalesce(max(id), 0) FROM note n WHERE n.session_id = a.session_id) + 3 + id,
       severity, text
FROM derived_note a
UNION ALL  -- which ranks a mean leaves out is known only after analysis
SELECT session_id,
       (SELECT coalesce(max(id), 0) FROM note n WHERE n.session_id = gaps.session_id) + lacks,
       'warning',
       CASE lacks WHEN 1 THEN 'Bytes read' WHEN 2 THEN 'Bytes written' ELSE 'Bytes' END
           || ' are unknown on rank' || CASE count(*) WHEN 1 THEN ' ' ELSE 's ' END
           || group_concat(rank, ', ') || ', so their mean is that of the other ranks.'
FROM (SELECT r.session_id, r.rank,
             (r.read_bytes IS NULL AND k.read_bytes NOT NULL)
                 + 2 * (r.write_bytes IS NULL AND k.write_bytes NOT NULL) AS lacks
      FROM derived_kind k JOIN derived_rank r ON r.session_id = k.session_id AND r.kind_id = k.id
      WHERE k.is_main) gaps
WHERE lacks GROUP BY session_id, lacks;

DROP VIEW IF EXISTS counters;
CREATE VIEW counters AS SELECT session_id, name, value FROM counter;

DROP VIEW IF EXISTS processes;
CREATE VIEW processes AS SELECT session_id, rank, pid, host FROM process;

DROP VIEW IF EXISTS stretches;
CREATE VIEW stretches AS
SELECT w.session_id, w.id, w.start_ns - s.origin_ns AS start_ns, w.end_ns - w.start_ns AS time_ns
FROM stretch w JOIN session s ON s.id = w.session_id;
