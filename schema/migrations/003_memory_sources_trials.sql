-- Format version 3.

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



-- Device memory.



-- Trials of `memprof try`.
