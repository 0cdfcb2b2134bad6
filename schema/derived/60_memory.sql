-- What fills device memory at a step's peak, on each rank. memprof-memory(7) gives the rules.

CREATE TABLE derived_memory (
    session_id   INTEGER NOT NULL,
    rank         INTEGER NOT NULL,
    layer        TEXT NOT NULL,
    category     TEXT NOT NULL,
    bytes        INTEGER NOT NULL,
    is_estimated INTEGER NOT NULL,
    PRIMARY KEY (session_id, rank, layer, category)
) WITHOUT ROWID;

CREATE TABLE derived_memory_peak (
    session_id        INTEGER NOT NULL,
    rank              INTEGER NOT NULL,
    step_kind         TEXT,
    bytes             INTEGER NOT NULL,
    reserved_bytes    INTEGER,
    capacity_bytes    INTEGER,
    phase             TEXT,
    layer             TEXT,
    failed_bytes      INTEGER,
    higher_peak       TEXT,
    keeps_activations INTEGER NOT NULL,
    batch             INTEGER,
    largest_batch     INTEGER,
    PRIMARY KEY (session_id, rank)
) WITHOUT ROWID;

CREATE TABLE derived_memory_tensor (
    session_id INTEGER NOT NULL,
    rank       INTEGER NOT NULL,
    id         INTEGER NOT NULL,
    layer      TEXT NOT NULL,
    category   TEXT NOT NULL,
    op         TEXT,
    dtype      TEXT,
    shape      TEXT,
    bytes      INTEGER NOT NULL,
    PRIMARY KEY (session_id, rank, id)
) WITHOUT ROWID;

CREATE TABLE derived_memory_point (
    session_id       INTEGER NOT NULL,
    rank             INTEGER NOT NULL,
    position         INTEGER NOT NULL,
    phase            TEXT,
    layer            TEXT,
    is_peak          INTEGER NOT NULL,
    weight_bytes     INTEGER NOT NULL,
    gradient_bytes   INTEGER NOT NULL,
    optimizer_bytes  INTEGER NOT NULL,
    activation_bytes INTEGER NOT NULL,
    kv_cache_bytes   INTEGER NOT NULL,
    temporary_bytes  INTEGER NOT NULL,
    PRIMARY KEY (session_id, rank, position)
) WITHOUT ROWID;

CREATE TABLE derived_memory_oversized (
    session_id   INTEGER NOT NULL,
    rank         INTEGER NOT NULL,
    id           INTEGER NOT NULL,
    kind         TEXT NOT NULL,
    layer        TEXT NOT NULL,
    places       INTEGER NOT NULL,
    dtype        TEXT,
    shape        TEXT NOT NULL,
    bytes        INTEGER,
    needed_bytes INTEGER,
    summary      TEXT NOT NULL,
    PRIMARY KEY (session_id, rank, id)
) WITHOUT ROWID;

-- All categories but 'reserved' sum to memory_peaks.bytes.
DROP VIEW IF EXISTS memory;
CREATE VIEW memory AS
SELECT session_id, rank, layer, category, bytes,
       CASE WHEN is_estimated THEN 'estimated' ELSE 'measured' END AS basis
FROM derived_memory;

DROP VIEW IF EXISTS memory_peaks;
CREATE VIEW memory_peaks AS
SELECT session_id, rank, step_kind, bytes, reserved_bytes, capacity_bytes, phase, layer,
       failed_bytes,  -- what the program asked for when it ran out of memory
       higher_peak,   -- why the run had more allocated than any step that was examined
       keeps_activations, batch, largest_batch
FROM derived_memory_peak;

-- The largest at the peak; id 1 is the largest of all.
DROP VIEW IF EXISTS memory_tensors;
CREATE VIEW memory_tensors AS
SELECT session_id, rank, id, layer, category, op, dtype, shape, bytes FROM derived_memory_tensor;

-- Memory over the step, in the order of its allocations.
DROP VIEW IF EXISTS memory_timeline;
CREATE VIEW memory_timeline AS
SELECT session_id, rank, position, phase, layer, is_peak,
       weight_bytes + gradient_bytes + optimizer_bytes + activation_bytes + kv_cache_bytes
           + temporary_bytes AS bytes,
       weight_bytes, gradient_bytes, optimizer_bytes, activation_bytes, kv_cache_bytes,
       temporary_bytes
FROM derived_memory_point;

DROP VIEW IF EXISTS oversized_tensors;
CREATE VIEW oversized_tensors AS
SELECT session_id, rank, id, kind, layer, places, dtype, shape, bytes, needed_bytes, summary
FROM derived_memory_oversized;
