-- What sets the pace of each part of a step. memprof-advice(7) gives the method.
-- A bound is 'memory', 'compute', 'latency', 'launch', 'communication', 'host' or 'scalar', or NULL
-- where too little is known. `cause` is finer, such as 'dram' or 'l2'; analyzers/bound.c has the lists.
-- Figures are per steady step. time_ns includes the time that the device waited for the
-- tasks to be launched, and busy_ns leaves it out.

CREATE TABLE derived_site_bound (
    session_id      INTEGER NOT NULL,
    site_id         INTEGER NOT NULL,
    bound           TEXT,
    cause           TEXT,
    wait_ns         REAL,
    percent_of_peak REAL,
    region_id       INTEGER,
    peak_flops_per_s REAL,
    PRIMARY KEY (session_id, site_id)
) WITHOUT ROWID;

CREATE TABLE derived_region (
    session_id      INTEGER NOT NULL,
    id              INTEGER NOT NULL,
    step_kind       TEXT NOT NULL,
    rank            INTEGER NOT NULL,
    first_layer_id  INTEGER,
    last_layer_id   INTEGER,
    ops             TEXT,
    bound           TEXT NOT NULL,
    cause           TEXT,
    repeats         INTEGER NOT NULL,
    tasks           INTEGER NOT NULL,
    offset_ns       INTEGER,
    bytes           INTEGER,
    time_ns         INTEGER,
    busy_ns         INTEGER,
    percent_of_peak REAL,
    basis           TEXT,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

CREATE TABLE derived_region_span (
    session_id INTEGER NOT NULL,
    region_id  INTEGER NOT NULL,
    repeat     INTEGER NOT NULL,
    offset_ns  INTEGER,
    time_ns    INTEGER,
    bytes      INTEGER,
    PRIMARY KEY (session_id, region_id, repeat)
) WITHOUT ROWID;

CREATE TABLE derived_step_bound (
    session_id            INTEGER NOT NULL,
    step_kind             TEXT NOT NULL,
    rank                  INTEGER NOT NULL,
    bound                 TEXT,
    cause                 TEXT,
    time_ns               INTEGER,
    memory_percent        REAL,
    compute_percent       REAL,
    latency_percent       REAL,
    launch_percent        REAL,
    communication_percent REAL,
    host_percent          REAL,
    scalar_percent        REAL,
    idle_percent          REAL,
    kernel_coverage       REAL,
    has_enough_bytes      INTEGER NOT NULL,
    PRIMARY KEY (session_id, step_kind)
) WITHOUT ROWID;

CREATE TABLE derived_step_floor (
    session_id        INTEGER NOT NULL,
    step_kind         TEXT NOT NULL,
    rank              INTEGER NOT NULL,
    time_ns           INTEGER,
    bandwidth_percent REAL,
    matmul_flops      REAL,
    mfu_percent       REAL,
    flops_coverage    REAL,
    floor_bytes       INTEGER,
    floor_ns          INTEGER,
    floor_bound       TEXT,
    floor_coverage    REAL,
    PRIMARY KEY (session_id, step_kind)
) WITHOUT ROWID;

CREATE TABLE derived_layer_bound (
    session_id    INTEGER NOT NULL,
    step_kind     TEXT NOT NULL,
    layer_id      INTEGER NOT NULL,  -- 0 for tasks in no layer
    bound         TEXT,
    cause         TEXT,
    subtree_bound TEXT,
    PRIMARY KEY (session_id, step_kind, layer_id)
) WITHOUT ROWID;

CREATE TABLE derived_stall (
    session_id INTEGER NOT NULL,
    id         INTEGER NOT NULL,
    step_kind  TEXT NOT NULL,
    rank       INTEGER NOT NULL,
    cause      TEXT NOT NULL,
    call       TEXT,
    op         TEXT,
    next_op    TEXT,
    layer_id   INTEGER,
    count      INTEGER NOT NULL,
    steps      INTEGER NOT NULL,
    all_steps  INTEGER NOT NULL,
    total_ns   INTEGER NOT NULL,
    longest_ns INTEGER NOT NULL,
    percent    REAL,
    summary    TEXT NOT NULL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- Idle periods that launch overhead does not explain, grouped by cause. Figures are as traced, and
-- are totals over the steady steps of a kind on one rank.
DROP VIEW IF EXISTS stalls;
CREATE VIEW stalls AS
SELECT x.session_id, x.step_kind, x.rank, x.cause,
       x.call, x.op,               -- the call that the host was in, and the op that made it
       x.next_op, l.path AS layer, -- what ran after the longest stall
       x.count,
       x.steps, x.all_steps,       -- the steps that have such a stall, and all that were searched
       x.total_ns, x.longest_ns,
       x.percent,                  -- of the time of all those steps
       x.summary                   -- the cause in words
FROM derived_stall x
LEFT JOIN layer l ON l.session_id = x.session_id AND l.id = x.layer_id;

-- One row for each site whose bound is known.
DROP VIEW IF EXISTS site_bounds;
CREATE VIEW site_bounds AS
SELECT session_id, site_id, bound,
       wait_ns,          -- the device's wait for one call, less what tracing added
       percent_of_peak,  -- of the device's FLOP/s if compute-bound, else of its bandwidth
       region_id,        -- NULL on the ranks that `regions` leaves out
       peak_flops_per_s, -- for the type that it computes in
       cause
FROM derived_site_bound;

-- Neighbouring tasks with one bound, on the busiest rank. Ids follow the order of the step.
-- Runs of the same ops in different blocks are one row, whose figures are their sum.
DROP VIEW IF EXISTS regions;
CREATE VIEW regions AS
SELECT r.session_id, r.id, r.step_kind, r.rank,
       f.path AS first_layer,  -- where the first repeat begins
       l.path AS last_layer,   -- where the first repeat ends
       r.ops,                  -- 'batch_norm, add, relu'
       r.bound, r.repeats,
       r.tasks,                -- in one repeat
       r.offset_ns,            -- of the first repeat, from the start of the step
       r.bytes, r.time_ns, r.busy_ns,
       r.percent_of_peak,      -- of the device's FLOP/s if compute-bound, else of its bandwidth
       r.basis, s.level, r.cause
FROM derived_region r
JOIN session s ON s.id = r.session_id
LEFT JOIN layer f ON f.session_id = r.session_id AND f.id = r.first_layer_id
LEFT JOIN layer l ON l.session_id = r.session_id AND l.id = r.last_layer_id;

-- Each repeat of a region, laid end to end along the step. `repeat` counts from 1.
DROP VIEW IF EXISTS region_spans;
CREATE VIEW region_spans AS
SELECT p.session_id, r.step_kind, p.region_id, p.repeat, r.bound, p.offset_ns, p.time_ns, p.bytes
FROM derived_region_span p
JOIN derived_region r ON r.session_id = p.session_id AND r.id = p.region_id;

-- One row for each kind of step, on its busiest rank. Percentages are of time_ns, and fall short
-- of 100 by the time whose bound is unknown.
DROP VIEW IF EXISTS step_bounds;
CREATE VIEW step_bounds AS
SELECT session_id, step_kind, rank,
       bound,  -- the one that takes most time
       time_ns, memory_percent, compute_percent, latency_percent, launch_percent,
       communication_percent, host_percent,
       idle_percent,     -- no task runs; this overlaps the other percentages
       kernel_coverage,  -- the share of the tasks' time outside collectives that has bytes
       has_enough_bytes, -- 0 where that is under a half
       scalar_percent, cause
FROM derived_step_bound;

-- How near each kind of step comes to the device's peaks, on its busiest rank.
DROP VIEW IF EXISTS step_floors;
CREATE VIEW step_floors AS
SELECT session_id, step_kind, rank, time_ns,
       bandwidth_percent,          -- of the peak, over all of time_ns
       matmul_flops, mfu_percent,  -- of matmuls, convolutions and attention
       flops_coverage,             -- the share of those kernels' time whose FLOPs are known
       floor_bytes, floor_ns,      -- the least that the tasks with known shapes could move and take
       floor_bound,                -- 'memory' or 'compute': what sets most of floor_ns
       floor_coverage              -- their share of the task time outside communication
FROM derived_step_floor;

-- The bound that takes most of a layer's time, over all ranks.
DROP VIEW IF EXISTS layer_bounds;
CREATE VIEW layer_bounds AS
SELECT b.session_id, b.step_kind, coalesce(l.path, '(no layer)') AS layer,
       b.bound,         -- of the layer's own tasks
       b.subtree_bound, -- with its child layers
       b.cause          -- of `bound`
FROM derived_layer_bound b
LEFT JOIN layer l ON l.session_id = b.session_id AND l.id = b.layer_id;
