-- Op calls and their tensors. Calls with the same signature share its cost.

CREATE TABLE derived_signature (
    session_id   INTEGER NOT NULL,
    id           INTEGER NOT NULL,
    class        TEXT,
    tensor_bytes INTEGER,
    weight_bytes INTEGER,
    flops        REAL,
    matmul_batch REAL,
    matmul_m     REAL,
    matmul_n     REAL,
    matmul_k     REAL,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

CREATE TABLE derived_signature_tensor (
    session_id   INTEGER NOT NULL,
    signature_id INTEGER NOT NULL,
    position     INTEGER NOT NULL,
    direction    TEXT NOT NULL,
    role         TEXT,
    dtype        TEXT,
    shape        TEXT NOT NULL,
    bytes        INTEGER,
    PRIMARY KEY (session_id, signature_id, position)
) WITHOUT ROWID;

-- The data flow, for the calls that stand for a mean step.
CREATE TABLE derived_call_tensor (
    session_id INTEGER NOT NULL,
    op_id      INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    tensor_id  INTEGER NOT NULL,
    PRIMARY KEY (session_id, op_id, position)
) WITHOUT ROWID;

-- One row for each call of an op that launched tasks.
DROP VIEW IF EXISTS ops;
CREATE VIEW ops AS
SELECT c.session_id, c.id, g.name, l.path AS layer,
       (SELECT group_concat(shape, ', ')
        FROM (SELECT shape FROM operand o
              WHERE o.session_id = g.session_id AND o.signature_id = g.id AND direction = 'input'
              ORDER BY position)) AS shapes,  -- of the inputs
       d.tensor_bytes,      -- the sum of the call's rows in op_tensors
       d.flops,
       d.class,             -- matmul, norm, elementwise, ...; NULL for an op that is not known
       d.weight_bytes,      -- the part of tensor_bytes that is weights
       d.matmul_batch, d.matmul_m, d.matmul_n, d.matmul_k, -- that many m x k by k x n matmuls
       coalesce(w.user, w.library) AS source, w.library AS library_source,
       CASE w.is_function WHEN 0 THEN 'line' WHEN 1 THEN 'function' END AS source_kind
FROM op_call c
LEFT JOIN signature g ON g.session_id = c.session_id AND g.id = c.signature_id
LEFT JOIN derived_signature d ON d.session_id = c.session_id AND d.id = c.signature_id
LEFT JOIN layer l ON l.session_id = c.session_id AND l.id = c.layer_id
LEFT JOIN op_source x ON x.session_id = c.session_id AND x.op_id = c.id
LEFT JOIN source_line w ON w.session_id = x.session_id AND w.id = x.source_id;

-- What each call reads and writes, with the outputs that a trace leaves out. A tensor that is
-- updated in place is both an input and an output.
DROP VIEW IF EXISTS op_tensors;
CREATE VIEW op_tensors AS
SELECT c.session_id, c.id AS op_id,
       f.tensor_id,         -- the same where one call reads what another wrote; only for the calls
                            -- in sites.op_id, on the first rank; inferred but in a recording
       t.direction,         -- 'input' or 'output'
       t.role,              -- 'weight', 'activation', 'kv_cache' or NULL
       t.dtype, t.shape,
       t.bytes,             -- touched: a gather's rows, and 0 for an input that is not read
       t.position           -- from 0, inputs first
FROM op_call c
JOIN derived_signature_tensor t ON t.session_id = c.session_id AND t.signature_id = c.signature_id
LEFT JOIN derived_call_tensor f
       ON f.session_id = c.session_id AND f.op_id = c.id AND f.position = t.position;
