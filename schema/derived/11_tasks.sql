-- Tasks, and the sites at which they recur. memprof-views(7) describes every column.

-- Figures are means for one call.
CREATE TABLE derived_site (
    session_id          INTEGER NOT NULL,
    id                  INTEGER NOT NULL,  -- ascends by kind, rank and position
    kind_id             INTEGER NOT NULL,
    rank                INTEGER NOT NULL,
    position            INTEGER NOT NULL,
    kernel_id           INTEGER NOT NULL,
    op_id               INTEGER,
    layer_id            INTEGER,
    kind                INTEGER NOT NULL,
    phase               INTEGER,
    stream              INTEGER,
    calls               NUMERIC NOT NULL,
    offset_ns           INTEGER,
    duration_ns         REAL,
    idle_before_ns      INTEGER,
    queued_ns           INTEGER,
    copy_bytes          REAL,
    read_bytes          REAL,
    write_bytes         REAL,
    read_basis          INTEGER,           -- a code of `enum basis`
    write_basis         INTEGER,
    spread              REAL,
    varies              INTEGER NOT NULL,
    tensor_bytes        REAL,
    weight_bytes        REAL,
    flops               REAL,
    rests_on_unknown_op INTEGER NOT NULL,
    unsplit_bytes       REAL,              -- read plus written, where only the sum was measured
    in_mean             INTEGER NOT NULL,
    mixes_sizes         INTEGER NOT NULL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- The means of task_metric.
CREATE TABLE derived_site_metric (
    session_id INTEGER NOT NULL,
    site_id    INTEGER NOT NULL,
    basis      TEXT NOT NULL,
    /* each metric: $name $type, */
    PRIMARY KEY (session_id, site_id)
) WITHOUT ROWID;

-- Tasks from this one up to the next row's lie in one step, at consecutive sites.
CREATE TABLE derived_placement (
    session_id INTEGER NOT NULL,
    task_id    INTEGER NOT NULL,
    step_id    INTEGER NOT NULL,
    site_id    INTEGER,                    -- NULL for warm-up tasks that no steady step has
    PRIMARY KEY (session_id, task_id)
) WITHOUT ROWID;

-- A name with a launch configuration.
DROP VIEW IF EXISTS kernels;
CREATE VIEW kernels AS
SELECT session_id, id, name, full_name, grid_x, grid_y, grid_z, block_x, block_y, block_z,
       registers, shared_bytes, core_type
FROM kernel;

-- The mean step of each kind and rank, in running order. Bytes, FLOPs, time_ns and the Ascend
-- figures are for one step, so that those of a kind and rank add up to its step. For the mean over
-- ranks, sum the rows that are in_mean and divide by the ranks that know the figure:
-- sum(read_bytes) / read_ranks.
DROP VIEW IF EXISTS sites;
CREATE VIEW sites AS
SELECT x.session_id, x.id, k.name AS step_kind, k.is_main, k.ranks, x.rank,
       x.position,          -- from 1
       x.offset_ns,         -- from the start of the step; this and the next three are per call
       x.duration_ns,
       x.idle_before_ns,    -- the device had nothing to run for this long
       x.queued_ns,         -- from the launch to the start
       x.stream,
       CASE x.kind WHEN 0 THEN 'kernel' WHEN 1 THEN 'memcpy' WHEN 2 THEN 'memset'
                   WHEN 3 THEN 'collective' END AS kind,
       x.kernel_id, n.name, x.op_id, g.name AS op,
       (SELECT group_concat(shape, ', ')
        FROM (SELECT shape FROM operand o
              WHERE o.session_id = g.session_id AND o.signature_id = g.id AND direction = 'input'
              ORDER BY position)) AS shapes,
       l.path AS layer, l.class,
       CASE x.phase WHEN 1 THEN 'forward' WHEN 2 THEN 'backward' WHEN 3 THEN 'optimizer' END
           AS phase,
       x.calls,             -- per step: less than 1 where some steps lack the site
       x.calls * x.duration_ns AS time_ns,
       x.calls * x.read_bytes AS read_bytes,
       x.calls * x.write_bytes AS write_bytes,
       CASE coalesce(min(x.read_basis, x.write_basis), x.read_basis, x.write_basis)
           WHEN 1 THEN 'estimated' WHEN 2 THEN 'extrapolated' WHEN 3 THEN 'measured' END AS basis,
       s.level,
       x.spread,            -- standard deviation of the measured bytes over their mean
       x.varies,            -- too much for one step's bytes to stand for another's
       x.calls * x.copy_bytes AS copy_bytes,
       x.calls * x.tensor_bytes AS tensor_bytes,
       x.calls * x.weight_bytes AS weight_bytes,
       x.calls * x.flops AS flops,
       x.rests_on_unknown_op,
       x.calls * m.gm_to_l1_bytes AS gm_to_l1_bytes,
       x.calls * m.gm_to_ub_bytes AS gm_to_ub_bytes,
       x.calls * m.l0c_to_gm_bytes AS l0c_to_gm_bytes,
       x.calls * m.l0c_to_l1_bytes AS l0c_to_l1_bytes,
       x.calls * m.ub_to_gm_bytes AS ub_to_gm_bytes,
       x.calls * m.cube_ns AS cube_ns,
       x.calls * m.vector_ns AS vector_ns,
       x.calls * m.scalar_ns AS scalar_ns,
       x.calls * m.mte1_ns AS mte1_ns,
       x.calls * m.mte2_ns AS mte2_ns,
       x.calls * m.mte3_ns AS mte3_ns,
       x.calls * m.fixpipe_ns AS fixpipe_ns,
       m.l2_hit_rate,
       k.read_ranks, k.write_ranks, k.time_ranks, k.tensor_ranks, k.unit_ranks, k.path_ranks,
       k.pipe_ranks, k.mean_ranks, x.in_mean,
       x.calls * coalesce(x.read_bytes + x.write_bytes, x.read_bytes, x.write_bytes,
                          x.unsplit_bytes) AS total_bytes,
       /* each GPU metric: CASE WHEN $adds_up THEN x.calls * m.$name ELSE m.$name END AS $name, */
       m.basis AS metrics_basis
FROM derived_site x
JOIN session s ON s.id = x.session_id
JOIN derived_kind k ON k.session_id = x.session_id AND k.id = x.kind_id
LEFT JOIN kernel n ON n.session_id = x.session_id AND n.id = x.kernel_id
LEFT JOIN op_call c ON c.session_id = x.session_id AND c.id = x.op_id
LEFT JOIN signature g ON g.session_id = c.session_id AND g.id = c.signature_id
LEFT JOIN layer l ON l.session_id = x.session_id AND l.id = x.layer_id
LEFT JOIN derived_site_metric m ON m.session_id = x.session_id AND m.site_id = x.id;

-- What a task lacks (layer, phase, op, bytes, metrics) comes from its site. `read_basis` and
-- `write_basis` are first worked out as codes, in which the weakest is the least. The estimate for a
-- site of mixed sizes is shared out among its tasks by their durations.
DROP VIEW IF EXISTS tasks;
CREATE VIEW tasks AS
SELECT t.session_id, t.id, t.rank, t.device, p.step, t.start_ns - s.origin_ns AS start_ns,
       t.duration_ns,
       CASE t.kind WHEN 0 THEN 'kernel' WHEN 1 THEN 'memcpy' WHEN 2 THEN 'memset'
                   WHEN 3 THEN 'collective' END AS kind,
       n.name, t.op_id, g.name AS op, l.path AS layer,
       CASE t.phase WHEN 1 THEN 'forward' WHEN 2 THEN 'backward' WHEN 3 THEN 'optimizer' END
           AS phase,
       t.read_bytes, t.write_bytes,
       CASE coalesce(min(t.read_basis, t.write_basis), t.read_basis, t.write_basis)
           WHEN 1 THEN 'estimated' WHEN 2 THEN 'extrapolated' WHEN 3 THEN 'measured' END AS basis,
       s.level,
       CASE t.read_basis WHEN 1 THEN 'estimated' WHEN 2 THEN 'extrapolated'
                         WHEN 3 THEN 'measured' END AS read_basis,
       CASE t.write_basis WHEN 1 THEN 'estimated' WHEN 2 THEN 'extrapolated'
                          WHEN 3 THEN 'measured' END AS write_basis,
       k.name AS step_kind, p.steady, t.stream, t.launch_ns - s.origin_ns AS launch_ns,
       t.copy_bytes, t.graph, t.kernel_id, t.site_id,
       coalesce(t.read_bytes + t.write_bytes, t.read_bytes, t.write_bytes, t.unsplit_bytes)
           AS total_bytes,
       /* each GPU metric: coalesce(m.$name, e.$name) AS $name, */
       CASE WHEN m.task_id NOT NULL THEN 'measured' WHEN e.site_id NOT NULL THEN 'extrapolated' END
           AS metrics_basis
FROM (SELECT t.session_id, t.id, t.rank, t.device, t.stream, t.start_ns, t.duration_ns,
             t.launch_ns, t.kind, t.kernel_id, t.graph, t.copy_bytes, d.step_id,
             x.id AS site_id, x.varies OR x.mixes_sizes AS has_unlike_calls,
             coalesce(t.op_id, x.op_id) AS op_id,
             coalesce(x.layer_id, t.layer_id) AS layer_id,
             coalesce(x.phase, t.phase) AS phase,
             coalesce(t.read_bytes, CASE WHEN x.read_basis = 1 OR NOT x.varies
                                    THEN CAST(round(x.read_bytes * coalesce(
                 CASE WHEN x.read_basis = 1 AND x.mixes_sizes
                      THEN t.duration_ns / x.duration_ns END, 1)) AS INTEGER) END) AS read_bytes,
             coalesce(t.write_bytes, CASE WHEN x.write_basis = 1 OR NOT x.varies
                                     THEN CAST(round(x.write_bytes * coalesce(
                 CASE WHEN x.write_basis = 1 AND x.mixes_sizes
                      THEN t.duration_ns / x.duration_ns END, 1)) AS INTEGER) END) AS write_bytes,
             coalesce(t.total_bytes, CASE WHEN NOT x.varies
                                     THEN CAST(round(x.unsplit_bytes) AS INTEGER) END)
                 AS unsplit_bytes,
             CASE WHEN coalesce(t.read_bytes, t.total_bytes) NOT NULL THEN 3
                  WHEN x.read_basis = 1 OR NOT x.varies THEN min(x.read_basis, 2) END AS read_basis,
             CASE WHEN coalesce(t.write_bytes, t.total_bytes) NOT NULL THEN 3
                  WHEN x.write_basis = 1 OR NOT x.varies THEN min(x.write_basis, 2) END
                 AS write_basis
      FROM task t
      LEFT JOIN derived_placement d ON d.session_id = t.session_id AND d.task_id =
          (SELECT max(task_id) FROM derived_placement
           WHERE session_id = t.session_id AND task_id <= t.id)
      LEFT JOIN derived_site x ON x.session_id = t.session_id
                              AND x.id = d.site_id + (t.id - d.task_id)) t
JOIN session s ON s.id = t.session_id
LEFT JOIN derived_step p ON p.session_id = t.session_id AND p.id = t.step_id
LEFT JOIN derived_kind k ON k.session_id = t.session_id AND k.id = p.kind_id
LEFT JOIN kernel n ON n.session_id = t.session_id AND n.id = t.kernel_id
LEFT JOIN op_call c ON c.session_id = t.session_id AND c.id = t.op_id
LEFT JOIN signature g ON g.session_id = t.session_id AND g.id = c.signature_id
LEFT JOIN layer l ON l.session_id = t.session_id AND l.id = t.layer_id
LEFT JOIN task_metric m ON m.session_id = t.session_id AND m.task_id = t.id
LEFT JOIN derived_site_metric e ON e.session_id = t.session_id AND m.task_id IS NULL
                               AND NOT t.has_unlike_calls AND e.site_id = t.site_id;

-- The paths and pipes inside an Ascend core, for each task that has such counters.
DROP VIEW IF EXISTS task_units;
CREATE VIEW task_units AS
SELECT session_id, task_id, gm_to_l1_bytes, gm_to_ub_bytes, l0c_to_gm_bytes, l0c_to_l1_bytes,
       ub_to_gm_bytes, cube_ns, vector_ns, scalar_ns, mte1_ns, mte2_ns, mte3_ns, fixpipe_ns,
       l2_hit_rate
FROM task_metric
WHERE coalesce(gm_to_l1_bytes, gm_to_ub_bytes, l0c_to_gm_bytes, l0c_to_l1_bytes, ub_to_gm_bytes,
               cube_ns, vector_ns, scalar_ns, mte1_ns, mte2_ns, mte3_ns, fixpipe_ns, l2_hit_rate)
      NOT NULL;
