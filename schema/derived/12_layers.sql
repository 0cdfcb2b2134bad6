-- The mean step, summed by layer. memprof-views(7) describes every column.

CREATE TABLE derived_layer (
    session_id           INTEGER NOT NULL,
    is_detail            INTEGER NOT NULL,  -- if 0, the mean over ranks; rank and phase are then 0
    kind_id              INTEGER NOT NULL,
    rank                 INTEGER NOT NULL,
    phase                INTEGER NOT NULL,
    layer_id             INTEGER NOT NULL,  -- 0 for the tasks with no layer
    depth                INTEGER NOT NULL,
    position             INTEGER NOT NULL,
    calls                NUMERIC NOT NULL,
    read_bytes           INTEGER,
    write_bytes          INTEGER,
    tensor_bytes         INTEGER,
    weight_bytes         INTEGER,
    flops                REAL,
    time_ns              INTEGER,
    basis                TEXT,
    total_bytes          INTEGER,
    subtree_calls        NUMERIC NOT NULL,
    subtree_read_bytes   INTEGER,
    subtree_write_bytes  INTEGER,
    subtree_tensor_bytes INTEGER,
    subtree_weight_bytes INTEGER,
    subtree_flops        REAL,
    subtree_time_ns      INTEGER,
    subtree_basis        TEXT,
    subtree_bytes        INTEGER,
    source_id            INTEGER,
    metrics_coverage     REAL,
    /* each metric: $name $type, */
    PRIMARY KEY (session_id, is_detail, kind_id, rank, phase, layer_id)
) WITHOUT ROWID;

-- One row for each layer and kind of step: the mean over its steady steps and over ranks. Figures
-- leave out child layers unless they are named subtree_*. A layer whose children do all its work
-- is a row too, with 0 calls.
DROP VIEW IF EXISTS layers_by_kind;
CREATE VIEW layers_by_kind AS
SELECT y.session_id, coalesce(l.path, '(no layer)') AS layer, parent.path AS parent, l.class,
       y.calls,             -- tasks per step, not calls of the module
       y.read_bytes, y.write_bytes,
       y.subtree_bytes,
       y.tensor_bytes,
       y.time_ns,           -- the sum of the tasks' durations
       y.basis, s.level, y.weight_bytes, y.flops,
       y.depth,             -- 0 for an outermost layer
       y.position,          -- of the subtree's first site, which gives the running order
       y.subtree_calls, y.subtree_read_bytes, y.subtree_write_bytes, y.subtree_tensor_bytes,
       y.subtree_weight_bytes, y.subtree_flops, y.subtree_time_ns, y.subtree_basis,
       k.name AS step_kind, k.is_main, y.total_bytes, /* each GPU metric: y.$name, */
       coalesce(w.user, w.library) AS source, w.library AS library_source,
       CASE w.is_function WHEN 0 THEN 'line' WHEN 1 THEN 'function' END AS source_kind,
       y.metrics_coverage
FROM derived_kind k
CROSS JOIN derived_layer y ON y.session_id = k.session_id AND y.is_detail = 0 AND y.kind_id = k.id
LEFT JOIN source_line w ON w.session_id = y.session_id AND w.id = y.source_id
JOIN session s ON s.id = k.session_id
LEFT JOIN layer l ON l.session_id = y.session_id AND l.id = y.layer_id
LEFT JOIN layer parent ON parent.session_id = y.session_id AND parent.id = l.parent_id;

-- The same for the main kind alone. The rows of a session add up to its step.
DROP VIEW IF EXISTS layers;
CREATE VIEW layers AS
SELECT session_id, layer, parent, class, calls, read_bytes, write_bytes, subtree_bytes,
       tensor_bytes, time_ns, basis, level, weight_bytes, flops, depth, position, subtree_calls,
       subtree_read_bytes, subtree_write_bytes, subtree_tensor_bytes, subtree_weight_bytes,
       subtree_flops, subtree_time_ns, subtree_basis, step_kind, total_bytes,
       /* each GPU metric: $name, */
       source, library_source, source_kind,
       metrics_coverage
FROM layers_by_kind WHERE is_main;

-- The same, split by rank and phase, for every kind that has steady steps.
DROP VIEW IF EXISTS layer_details;
CREATE VIEW layer_details AS
SELECT y.session_id, y.rank, k.name AS step_kind,
       CASE y.phase WHEN 1 THEN 'forward' WHEN 2 THEN 'backward' WHEN 3 THEN 'optimizer' END
           AS phase,
       coalesce(l.path, '(no layer)') AS layer, parent.path AS parent, l.class, y.calls,
       y.read_bytes, y.write_bytes,
       y.subtree_bytes,
       y.tensor_bytes, y.time_ns, y.basis, s.level, y.weight_bytes, y.flops, y.depth, y.position,
       y.subtree_calls, y.subtree_read_bytes, y.subtree_write_bytes, y.subtree_tensor_bytes,
       y.subtree_weight_bytes, y.subtree_flops, y.subtree_time_ns, y.subtree_basis, k.is_main,
       y.total_bytes, r.in_mean, /* each GPU metric: y.$name, */
       coalesce(w.user, w.library) AS source, w.library AS library_source,
       CASE w.is_function WHEN 0 THEN 'line' WHEN 1 THEN 'function' END AS source_kind,
       y.metrics_coverage
FROM derived_kind k
CROSS JOIN derived_layer y ON y.session_id = k.session_id AND y.is_detail = 1 AND y.kind_id = k.id
LEFT JOIN source_line w ON w.session_id = y.session_id AND w.id = y.source_id
JOIN derived_rank r ON r.session_id = y.session_id AND r.kind_id = y.kind_id AND r.rank = y.rank
JOIN session s ON s.id = k.session_id
LEFT JOIN layer l ON l.session_id = y.session_id AND l.id = y.layer_id
LEFT JOIN layer parent ON parent.session_id = y.session_id AND parent.id = l.parent_id;
