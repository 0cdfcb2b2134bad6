-- Format version 1: the facts that collectors store. A released migration is never edited.
-- Every table but `session` has a session_id, and its ids count from 1 in each session.
-- NULL is unknown throughout.

CREATE TABLE session (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    name             TEXT NOT NULL,
    source           TEXT NOT NULL,
    level            TEXT NOT NULL,     -- 'dram' or 'gm'
    command          TEXT,              -- what was recorded, or the paths that were imported
    created_at       TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now')),
    complete         INTEGER NOT NULL DEFAULT 1,
    batch            INTEGER,           -- as the user stated it
    origin_ns        INTEGER,           -- the first task's start, on the source's clock
    analysis_version INTEGER            -- of the derived rows; NULL while there are none
);

CREATE TABLE device (
    session_id            INTEGER PRIMARY KEY,
    name                  TEXT,
    assumed               INTEGER NOT NULL,  -- 1 where the source does not name the exact chip
    bandwidth_bytes_per_s REAL,
    matrix_flops_per_s    REAL,              -- dense 16-bit
    vector_flops_per_s    REAL,              -- 32-bit, outside the matrix units
    memory_bytes          INTEGER,
    l2_bytes              INTEGER,
    cores                 INTEGER,           -- SMs, compute units or cube cores
    ub_bytes              INTEGER,           -- this and the rest: Ascend, per core
    l1_bytes              INTEGER,
    l0a_bytes             INTEGER,
    l0b_bytes             INTEGER,
    l0c_bytes             INTEGER
);

CREATE TABLE note (
    session_id INTEGER NOT NULL,
    id         INTEGER NOT NULL,
    severity   TEXT NOT NULL,           -- 'info' or 'warning'
    text       TEXT NOT NULL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- Figures about a whole session, losses among them. schema/facts.h lists the names.
CREATE TABLE counter (
    session_id INTEGER NOT NULL,
    name       TEXT NOT NULL,
    value      INTEGER NOT NULL,
    PRIMARY KEY (session_id, name)
) WITHOUT ROWID;

CREATE TABLE process (
    session_id INTEGER NOT NULL,
    rank       INTEGER NOT NULL,
    pid        INTEGER,
    host       TEXT,
    PRIMARY KEY (session_id, rank)
) WITHOUT ROWID;

CREATE TABLE layer (
    session_id INTEGER NOT NULL,
    id         INTEGER NOT NULL,        -- a parent's is lower than its children's
    path       TEXT NOT NULL,
    class      TEXT,
    parent_id  INTEGER,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- A task's name together with its launch configuration.
CREATE TABLE kernel (
    session_id   INTEGER NOT NULL,
    id           INTEGER NOT NULL,
    name         TEXT NOT NULL,         -- demangled and shortened
    full_name    TEXT NOT NULL,         -- demangled
    grid_x       INTEGER,               -- Ascend: the block dimension
    grid_y       INTEGER,
    grid_z       INTEGER,
    block_x      INTEGER,
    block_y      INTEGER,
    block_z      INTEGER,
    registers    INTEGER,               -- per thread
    shared_bytes INTEGER,               -- per block, static and dynamic
    core_type    TEXT,                  -- Ascend: AI_CORE, AI_VECTOR_CORE, MIX_AIC, ...
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- An op's name together with its operands. Calls with the same shapes share one.
CREATE TABLE signature (
    session_id INTEGER NOT NULL,
    id         INTEGER NOT NULL,
    name       TEXT NOT NULL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

CREATE TABLE operand (
    session_id   INTEGER NOT NULL,
    signature_id INTEGER NOT NULL,
    position     INTEGER NOT NULL,      -- from 0, inputs before outputs
    direction    TEXT NOT NULL,         -- 'input' or 'output'
    argument     INTEGER NOT NULL,      -- the tensors of a list argument share one
    dtype        TEXT,
    shape        TEXT,                  -- '[8,64]'; NULL for a value
    strides      TEXT,                  -- in elements
    role         TEXT,                  -- only where the source states it
    value        TEXT,                  -- an argument that is no tensor: '[2, 2]', 'True'
    PRIMARY KEY (session_id, signature_id, position)
) WITHOUT ROWID;

-- One call of an op that launched tasks.
CREATE TABLE op_call (
    session_id   INTEGER NOT NULL,
    id           INTEGER NOT NULL,
    signature_id INTEGER NOT NULL,
    layer_id     INTEGER,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- Where a call's tensors lay in device memory, which gives the data flow. Recordings only.
CREATE TABLE operand_address (
    session_id INTEGER NOT NULL,
    op_id      INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    address    INTEGER NOT NULL,
    PRIMARY KEY (session_id, op_id, position)
) WITHOUT ROWID;

-- schema/facts.h explains the columns and gives the codes of `kind` and `phase`.
CREATE TABLE task (
    session_id   INTEGER NOT NULL,
    id           INTEGER NOT NULL,
    rank         INTEGER NOT NULL,
    device       INTEGER,
    stream       INTEGER,
    start_ns     INTEGER,
    duration_ns  INTEGER,
    launch_ns    INTEGER,
    kind         INTEGER NOT NULL,
    kernel_id    INTEGER NOT NULL,
    op_id        INTEGER,
    layer_id     INTEGER,
    phase        INTEGER,
    step_mark    INTEGER,
    pass         INTEGER,
    graph        INTEGER,
    stretch      INTEGER NOT NULL,
    instrumented INTEGER NOT NULL,
    copy_bytes   INTEGER,
    read_bytes   INTEGER,
    write_bytes  INTEGER,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- What an Ascend core's counters say about the paths and pipes inside it.
CREATE TABLE task_unit (
    session_id      INTEGER NOT NULL,
    task_id         INTEGER NOT NULL,
    gm_to_l1_bytes  INTEGER,
    gm_to_ub_bytes  INTEGER,
    l0c_to_gm_bytes INTEGER,
    l0c_to_l1_bytes INTEGER,
    ub_to_gm_bytes  INTEGER,
    cube_ns         INTEGER,
    vector_ns       INTEGER,
    scalar_ns       INTEGER,
    mte1_ns         INTEGER,
    mte2_ns         INTEGER,
    mte3_ns         INTEGER,
    fixpipe_ns      INTEGER,
    l2_hit_rate     REAL,               -- 0 to 1
    PRIMARY KEY (session_id, task_id)
) WITHOUT ROWID;

-- A stretch of time that was traced without a break. Recordings only.
CREATE TABLE stretch (
    session_id INTEGER NOT NULL,
    id         INTEGER NOT NULL,
    start_ns   INTEGER NOT NULL,
    end_ns     INTEGER NOT NULL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- A device's energy counter, each time that it was seen to change. Recordings only.
CREATE TABLE energy_reading (
    session_id  INTEGER NOT NULL,
    device      INTEGER NOT NULL,
    time_ns     INTEGER NOT NULL,
    millijoules INTEGER NOT NULL,
    PRIMARY KEY (session_id, device, time_ns)
) WITHOUT ROWID;

-- The median time from one call of an outermost layer to the next, with tracing off.
CREATE TABLE untraced_period (
    session_id INTEGER NOT NULL,
    rank       INTEGER NOT NULL,
    layer_id   INTEGER NOT NULL,
    calls      INTEGER NOT NULL,
    period_ns  INTEGER NOT NULL,
    PRIMARY KEY (session_id, rank, layer_id)
) WITHOUT ROWID;
