-- Collectives. memprof-collectives(7) describes every column.

-- Times are for one call.
CREATE TABLE derived_collective (
    session_id            INTEGER NOT NULL,
    site_id               INTEGER NOT NULL,
    operation             TEXT,
    group_size            INTEGER,
    group_ranks           TEXT,
    size_bytes            INTEGER,
    algorithm             TEXT,
    protocol              TEXT,
    exposed_ns            REAL,
    transfer_ns           REAL,
    wait_ns               REAL,
    algorithm_bytes_per_s REAL,
    bus_bytes_per_s       REAL,
    late_rank             INTEGER,
    compared_ranks        INTEGER NOT NULL,
    PRIMARY KEY (session_id, site_id)
) WITHOUT ROWID;

-- One row for each collective in the mean step of each kind and rank.
DROP VIEW IF EXISTS collectives;
CREATE VIEW collectives AS
SELECT c.session_id, s.step_kind, s.is_main, s.rank, s.in_mean, s.position, c.site_id, c.operation,
       s.name, s.op, s.layer, s.phase, coalesce(w.user, w.library) AS source,
       CASE w.is_function WHEN 0 THEN 'line' WHEN 1 THEN 'function' END AS source_kind,
       c.group_size, c.group_ranks, c.algorithm, c.protocol,
       -- for one call
       c.size_bytes, s.duration_ns, c.transfer_ns, c.algorithm_bytes_per_s, c.bus_bytes_per_s,
       -- for one step
       s.calls, s.time_ns,
       s.calls * c.exposed_ns AS exposed_ns,
       s.calls * c.wait_ns AS wait_ns,
       c.late_rank, c.compared_ranks
FROM derived_collective c
CROSS JOIN sites s ON s.session_id = c.session_id AND s.id = c.site_id
LEFT JOIN op_source x
       ON x.session_id = s.session_id AND x.op_id = s.op_id
LEFT JOIN source_line w ON w.session_id = x.session_id AND w.id = x.source_id;
