-- Format version 3 adds source lines, collectives, device memory and trials.

-- The calls that autograd added to its graph. Recordings only.
CREATE TABLE autograd_op (
    session_id INTEGER NOT NULL,
    op_id      INTEGER NOT NULL,
    PRIMARY KEY (session_id, op_id)
) WITHOUT ROWID;

-- Source lines.

-- Where a call was made, as 'file:line'. schema/facts.h explains the columns.
CREATE TABLE source_line (
    session_id  INTEGER NOT NULL,
    id          INTEGER NOT NULL,
    user        TEXT,
    library     TEXT,
    is_function INTEGER NOT NULL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

CREATE TABLE op_source (
    session_id INTEGER NOT NULL,
    op_id      INTEGER NOT NULL,
    source_id  INTEGER NOT NULL,
    PRIMARY KEY (session_id, op_id)
) WITHOUT ROWID;

CREATE TABLE layer_source (
    session_id INTEGER NOT NULL,
    layer_id   INTEGER NOT NULL,
    source_id  INTEGER NOT NULL,
    PRIMARY KEY (session_id, layer_id)
) WITHOUT ROWID;

-- Collectives.

-- What the source states of a collective. Its size is the task's copy_bytes.
CREATE TABLE collective (
    session_id  INTEGER NOT NULL,
    id          INTEGER NOT NULL,
    operation   TEXT,                   -- in the source's words
    group_size  INTEGER,
    group_ranks TEXT,                   -- '[0, 1]'; a long list has '...' in it
    algorithm   TEXT,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

CREATE TABLE task_collective (
    session_id    INTEGER NOT NULL,
    task_id       INTEGER NOT NULL,
    collective_id INTEGER NOT NULL,
    PRIMARY KEY (session_id, task_id)
) WITHOUT ROWID;

-- Device memory.

-- schema/memory_window.h explains the columns of both tables, and gives the codes of `holder`.
CREATE TABLE memory_window (
    session_id         INTEGER NOT NULL,
    id                 INTEGER NOT NULL,
    rank               INTEGER NOT NULL,
    device             INTEGER NOT NULL,
    start_ns           INTEGER NOT NULL,
    end_ns             INTEGER NOT NULL,
    is_warm_up         INTEGER NOT NULL,
    has_history        INTEGER NOT NULL,
    has_holders        INTEGER NOT NULL,
    has_ops            INTEGER NOT NULL,
    peak_bytes         INTEGER NOT NULL,
    reserved_bytes     INTEGER,
    graph_pool_bytes   INTEGER,
    earlier_peak_bytes INTEGER,
    later_peak_bytes   INTEGER,
    capacity_bytes     INTEGER,
    failed_bytes       INTEGER,
    failed_phase       INTEGER NOT NULL,
    failed_layer       TEXT,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

-- Its layer is a path, since a layer that holds memory need not have run.
CREATE TABLE memory_block (
    session_id      INTEGER NOT NULL,
    window_id       INTEGER NOT NULL,
    id              INTEGER NOT NULL,
    address         INTEGER,
    bytes           INTEGER NOT NULL,
    requested_bytes INTEGER,
    start_ns        INTEGER,
    end_ns          INTEGER,
    start_phase     INTEGER NOT NULL,
    end_phase       INTEGER NOT NULL,
    had_autograd    INTEGER NOT NULL,
    outlives_call   INTEGER NOT NULL,
    holder          INTEGER NOT NULL,
    layer           TEXT,
    op              TEXT,
    dtype           TEXT,
    shape           TEXT,
    PRIMARY KEY (session_id, window_id, id)
) WITHOUT ROWID;

-- Trials of `memprof try`.

-- Rows belong to the baseline's session, and the one with id 0 is the baseline itself.
CREATE TABLE trial (
    session_id                 INTEGER NOT NULL,
    id                         INTEGER NOT NULL,
    trial_session_id           INTEGER,
    remedy                     TEXT NOT NULL,
    layers                     TEXT,
    batch                      INTEGER,
    status                     TEXT NOT NULL,
    reason                     TEXT,
    notes                      TEXT,
    last_output                TEXT,
    recommended                INTEGER NOT NULL,
    step                       TEXT,
    runs                       INTEGER NOT NULL,
    step_time_ns               INTEGER,
    spread_ns                  INTEGER,
    speedup                    REAL,
    speedup_low                REAL,
    speedup_high               REAL,
    noise_percent              REAL,
    predicted_saved_ns         INTEGER,
    predicted_saved_bytes      INTEGER,
    predicted_saved_bytes_low  INTEGER,
    predicted_saved_bytes_high INTEGER,
    bytes                      INTEGER,
    saved_bytes                INTEGER,
    basis                      TEXT,
    peak_memory_bytes          INTEGER,
    warm_up_ns                 INTEGER, -- loading, and the first steps' time beyond steady ones
    wall_ns                    INTEGER,
    outputs                    TEXT,
    output_difference          REAL,
    output_tolerance           REAL,
    output_note                TEXT,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

CREATE TABLE trial_line (
    session_id  INTEGER NOT NULL,
    trial_id    INTEGER NOT NULL,
    position    INTEGER NOT NULL,
    remedy      TEXT NOT NULL,
    file        TEXT,
    before_line INTEGER,
    text        TEXT NOT NULL,
    PRIMARY KEY (session_id, trial_id, position)
) WITHOUT ROWID;

-- Peaks of a GPU's other links, which a recording asks the GPU for.

ALTER TABLE device ADD l2_bandwidth_bytes_per_s REAL;
ALTER TABLE device ADD l2_request_bandwidth_bytes_per_s REAL;
ALTER TABLE device ADD pcie_bandwidth_bytes_per_s REAL;  -- in each direction
