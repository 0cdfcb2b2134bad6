-- Steps and their kinds. memprof-views(7) describes every column.

CREATE TABLE derived_kind (
    session_id       INTEGER NOT NULL,
    id               INTEGER NOT NULL,
    name             TEXT NOT NULL,
    is_main          INTEGER NOT NULL,
    is_graph         INTEGER NOT NULL,
    has_graphs       INTEGER NOT NULL,
    ranks            INTEGER NOT NULL,
    steady_steps     INTEGER NOT NULL,
    samples          INTEGER,
    time_ns          INTEGER,
    period_ns        INTEGER,
    untraced_time_ns INTEGER,
    busy_ns          INTEGER,
    tasks            NUMERIC,
    read_bytes       INTEGER,
    write_bytes      INTEGER,
    basis            TEXT,
    tensor_bytes     INTEGER,
    weight_bytes     INTEGER,
    flops            REAL,
    no_layer_share   REAL,
    unknown_op_share REAL,
    no_bytes_share   REAL,
    bytes_spread     REAL,
    time_spread      REAL,
    energy_joules    REAL,
    total_bytes      INTEGER,
    traced_time_ns   INTEGER,
    run_share        REAL,
    varies_in_size   INTEGER,
    micro_steps      INTEGER,
    tokens           REAL,
    mean_ranks       INTEGER,
    read_ranks       INTEGER,
    write_ranks      INTEGER,
    time_ranks       INTEGER,
    tensor_ranks     INTEGER,
    unit_ranks       INTEGER,
    path_ranks       INTEGER,
    pipe_ranks       INTEGER,
    estimated_share  REAL,
    extrapolated_share REAL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

CREATE TABLE derived_rank (
    session_id    INTEGER NOT NULL,
    kind_id       INTEGER NOT NULL,
    rank          INTEGER NOT NULL,
    steady_steps  INTEGER NOT NULL,
    time_ns       INTEGER,
    busy_ns       INTEGER,
    collective_ns INTEGER,
    tasks         NUMERIC,
    read_bytes    INTEGER,
    write_bytes   INTEGER,
    basis         TEXT,
    tensor_bytes  INTEGER,
    total_bytes   INTEGER,
    in_mean       INTEGER NOT NULL,
    PRIMARY KEY (session_id, kind_id, rank)
) WITHOUT ROWID;

CREATE TABLE derived_step (
    session_id  INTEGER NOT NULL,
    id          INTEGER NOT NULL,
    rank        INTEGER NOT NULL,
    step        INTEGER NOT NULL,
    mark        INTEGER,
    kind_id     INTEGER NOT NULL,
    steady      INTEGER NOT NULL,
    start_ns    INTEGER,            -- on the source's clock
    time_ns     INTEGER,
    period_ns   INTEGER,
    busy_ns     INTEGER,
    tasks       INTEGER NOT NULL,
    read_bytes  INTEGER,
    write_bytes INTEGER,
    basis       TEXT,
    total_bytes INTEGER,
    tokens      INTEGER,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- One row for each kind of step. Figures are for one step on one rank: means over the steady
-- steps (over all, for a kind that has none) and over the ranks of the busiest pipeline stage.
DROP VIEW IF EXISTS step_kinds;
CREATE VIEW step_kinds AS
SELECT k.session_id, k.id, k.name,
       k.is_main,           -- its steady steps move most bytes in all; `layers` shows this kind
       k.is_graph,
       k.ranks,
       k.steady_steps,      -- per rank; 0 for loading and warm-up
       k.samples,           -- the batch size
       k.time_ns,           -- the median, from the first task's start to the last one's end
       k.period_ns,         -- the median, from the start of a step to that of the next
       k.untraced_time_ns,  -- the period with tracing off
       k.busy_ns,           -- while at least one task ran
       k.tasks, k.read_bytes, k.write_bytes, k.basis, s.level,
       k.tensor_bytes, k.weight_bytes, k.flops,
       k.no_layer_share,    -- of the bytes, 0 to 1
       k.unknown_op_share,  -- of the bytes: estimated as a plain sum of an unknown op's tensors
       k.no_bytes_share,    -- of the tasks' time: in tasks whose bytes are unknown
       k.bytes_spread,      -- standard deviation over mean, among measured or varying steps
       k.time_spread,
       k.energy_joules,
       -- the ranks that know each figure, and that its mean is over
       k.read_ranks, k.write_ranks, k.time_ranks, k.tensor_ranks, k.unit_ranks, k.path_ranks,
       k.pipe_ranks,
       k.total_bytes,
       -- the time of a step that every command shows
       coalesce(k.untraced_time_ns, k.traced_time_ns) AS step_time_ns,
       CASE WHEN k.untraced_time_ns NOT NULL THEN 'untraced'
            WHEN k.traced_time_ns NOT NULL THEN 'traced' END AS time_basis,
       k.traced_time_ns,    -- the period, or time_ns where no usual period is known
       k.run_share,         -- of the run's time after warm-up, 0 to 1
       k.varies_in_size,
       k.micro_steps,       -- steps for each optimizer step
       k.tokens,
       k.mean_ranks,        -- fewer than `ranks` in a pipeline, whose stages are not averaged
       k.estimated_share, k.extrapolated_share,  -- of the bytes; the rest is measured
       k.has_graphs         -- 1 if any of its tasks is replayed from a graph
FROM derived_kind k JOIN session s ON s.id = k.session_id;

-- The mean step of each kind on each rank, for comparing ranks.
DROP VIEW IF EXISTS ranks;
CREATE VIEW ranks AS
SELECT r.session_id, r.rank, k.name AS step_kind, k.is_main, r.steady_steps, r.time_ns, r.busy_ns,
       r.collective_ns,     -- in collectives, which includes waiting for other ranks
       r.tasks, r.read_bytes, r.write_bytes, r.basis, s.level, r.tensor_bytes, r.total_bytes,
       r.in_mean            -- 0 for a pipeline stage other than the busiest
FROM derived_rank r
JOIN derived_kind k ON k.session_id = r.session_id AND k.id = r.kind_id
JOIN session s ON s.id = r.session_id;

-- Every task lies in exactly one step.
DROP VIEW IF EXISTS steps;
CREATE VIEW steps AS
SELECT p.session_id, p.rank,
       p.step,              -- counts from 1 on each rank
       k.name AS kind, p.steady, k.samples, p.start_ns - s.origin_ns AS start_ns, p.time_ns,
       p.read_bytes, p.write_bytes, p.basis, s.level, p.period_ns, p.busy_ns, p.tasks,
       p.mark,              -- the source's own number for the step
       p.total_bytes, p.tokens
FROM derived_step p
JOIN derived_kind k ON k.session_id = p.session_id AND k.id = p.kind_id
JOIN session s ON s.id = p.session_id;
