-- Changes that would cut traffic, with their predicted gain. memprof-advice(7) gives the formulas.
-- Figures are per steady step, on the busiest rank.

-- A finding of a rule: a row of `advice`, or one of `action_places` if it has an action.
CREATE TABLE derived_advice (
    session_id    INTEGER NOT NULL,
    id            INTEGER NOT NULL,
    step_kind     TEXT NOT NULL,
    action        TEXT,
    priority      INTEGER NOT NULL,
    rule          TEXT NOT NULL,
    kind          TEXT NOT NULL,
    layer_id      INTEGER,
    source        TEXT,
    places        INTEGER NOT NULL,
    summary       TEXT NOT NULL,
    evidence      TEXT NOT NULL,
    remedy_id     TEXT NOT NULL,
    remedy        TEXT NOT NULL,
    check_command TEXT NOT NULL,
    saved_bytes   INTEGER,
    saved_percent REAL,
    saved_ns      INTEGER,
    basis         TEXT,
    PRIMARY KEY (session_id, id)
) WITHOUT ROWID;

CREATE TABLE derived_advice_layer (
    session_id INTEGER NOT NULL,
    advice_id  INTEGER NOT NULL,
    layer_id   INTEGER NOT NULL,  -- 0 for tasks in no layer
    PRIMARY KEY (session_id, advice_id, layer_id)
) WITHOUT ROWID;

CREATE TABLE derived_advice_figure (
    session_id INTEGER NOT NULL,
    advice_id  INTEGER NOT NULL,
    name       TEXT NOT NULL,
    value      REAL,
    text       TEXT,
    PRIMARY KEY (session_id, advice_id, name)
) WITHOUT ROWID;

CREATE TABLE derived_action (
    session_id INTEGER NOT NULL,
    step_kind  TEXT NOT NULL,
    remedy     TEXT NOT NULL,
    priority   INTEGER NOT NULL,
    summary    TEXT NOT NULL,
    changes    TEXT,
    includes   TEXT,
    is_alone   INTEGER NOT NULL,
    lead_id    INTEGER NOT NULL,  -- its place that gains most
    batch      INTEGER,
    framework  TEXT NOT NULL,
    saved_bytes_low  INTEGER,
    saved_bytes_high INTEGER,
    risk       TEXT,
    PRIMARY KEY (session_id, step_kind, remedy)
) WITHOUT ROWID;

CREATE TABLE derived_heaviest_layer (
    session_id INTEGER NOT NULL,
    step_kind  TEXT NOT NULL,
    position   INTEGER NOT NULL,
    layer      TEXT,
    op         TEXT,
    source     TEXT,
    bytes      INTEGER,
    time_ns    INTEGER,
    floor_ns   INTEGER,
    remedy     TEXT,
    sentence   TEXT NOT NULL,
    basis      TEXT,
    PRIMARY KEY (session_id, step_kind, position)
) WITHOUT ROWID;

CREATE TABLE derived_verdict (
    session_id INTEGER NOT NULL,
    step_kind  TEXT NOT NULL,
    verdict    TEXT NOT NULL,
    PRIMARY KEY (session_id, step_kind)
) WITHOUT ROWID;

CREATE TABLE derived_batch_point (
    session_id   INTEGER NOT NULL,
    step_kind    TEXT NOT NULL,
    batch        INTEGER NOT NULL,
    bytes        INTEGER,
    time_ns      INTEGER,
    launch_bound INTEGER,
    memory_bytes INTEGER,
    fits         INTEGER,
    is_current   INTEGER NOT NULL,
    largest_batch INTEGER,
    basis        TEXT,
    PRIMARY KEY (session_id, step_kind, batch)
) WITHOUT ROWID;

CREATE TABLE derived_missing_curve (
    session_id INTEGER NOT NULL,
    step_kind  TEXT NOT NULL,
    reason     TEXT NOT NULL,
    PRIMARY KEY (session_id, step_kind)
) WITHOUT ROWID;

-- One row for each thing to do. Each gain is that of the action done alone, so they do not add up.
DROP VIEW IF EXISTS actions;
CREATE VIEW actions AS
SELECT a.session_id, a.step_kind,
       a.priority,  -- 1 for what to do first
       a.remedy,    -- a stable id, which memprof-advice(7) lists
       a.summary,
       top.remedy AS how,
       a.changes,   -- 'results' or 'job'; NULL where it changes neither
       a.includes,  -- a remedy that comes with it, and whose gain is part of its own
       a.is_alone,  -- 0 where it gains only on top of the other actions
       sum(p.saved_bytes) AS saved_bytes,
       a.saved_bytes_low, a.saved_bytes_high,  -- NULL unless the gain depends on a compiler
       a.risk,      -- what would make the gain as low as that
       sum(p.saved_percent) AS saved_percent,
       sum(p.saved_ns) AS saved_ns,
       sum(p.places) AS places,
       l.path AS layer, top.source,  -- of the place that gains most
       a.batch,     -- the advised size, for the remedy `batch`
       a.framework, -- the one that `how` is written for
       top.check_command,
       'estimated' AS basis, top.basis AS input_basis, s.level
FROM derived_action a
JOIN derived_advice p
  ON p.session_id = a.session_id AND p.step_kind = a.step_kind AND p.action = a.remedy
JOIN derived_advice top ON top.session_id = a.session_id AND top.id = a.lead_id
JOIN session s ON s.id = a.session_id
LEFT JOIN layer l ON l.session_id = a.session_id AND l.id = top.layer_id
GROUP BY a.session_id, a.step_kind, a.remedy;

-- An action's places, with one row for those that have the same ops. They add up to the action.
DROP VIEW IF EXISTS action_places;
CREATE VIEW action_places AS
SELECT a.session_id, a.id, a.step_kind, a.action AS remedy, a.rule, a.kind, a.summary, a.evidence,
       a.remedy AS how,
       a.remedy_id <> a.action AS is_included,  -- it comes from the remedy that the action includes
       a.places, l.path AS layer, a.source,
       a.saved_bytes, a.saved_percent, a.saved_ns
FROM derived_advice a
LEFT JOIN layer l ON l.session_id = a.session_id AND l.id = a.layer_id
WHERE a.action IS NOT NULL;

-- Every layer that has a task which the action would change.
DROP VIEW IF EXISTS action_layers;
CREATE VIEW action_layers AS
SELECT DISTINCT a.session_id, a.step_kind, a.action AS remedy,
       coalesce(l.path, '(no layer)') AS layer
FROM derived_advice a
JOIN derived_advice_layer al ON al.session_id = a.session_id AND al.advice_id = a.id
LEFT JOIN layer l ON l.session_id = a.session_id AND l.id = al.layer_id
WHERE a.action IS NOT NULL;

-- The three layers that move most, with a sentence on what to try or why each is at its floor.
DROP VIEW IF EXISTS heaviest_layers;
CREATE VIEW heaviest_layers AS
SELECT h.session_id, h.step_kind, h.position,
       h.layer,     -- NULL in a step without layers, whose rows are ops or kernels
       h.op, h.source,  -- of the task that moves most
       h.bytes, h.time_ns,
       h.floor_ns,  -- its estimated time at the device's peaks
       h.remedy,    -- the first action that gains much there, or NULL
       h.sentence, h.basis, s.level
FROM derived_heaviest_layer h JOIN session s ON s.id = h.session_id;

-- The figures behind a row of `advice` or `action_places`. Each is a number or a text.
DROP VIEW IF EXISTS advice_figures;
CREATE VIEW advice_figures AS
SELECT session_id, advice_id AS id, name, value, text FROM derived_advice_figure;

-- No byte is counted twice: each item's gain comes on top of those of the rules before it. A
-- `batch` item stands apart. Its gain is for as many samples as a step has now, and its
-- saved_bytes is negative where the faster batch moves more for each sample.
DROP VIEW IF EXISTS advice;
CREATE VIEW advice AS
SELECT a.session_id, a.id, a.step_kind,
       a.priority,       -- 1 for what saves most time in its kind of step
       a.kind,
       l.path AS layer,  -- of the op that moves most; NULL for `batch`, and in no layer
       a.places,         -- how many times the step has the pattern
       a.summary, a.evidence, a.remedy, a.check_command,
       a.saved_bytes,
       a.saved_percent,  -- of the step's bytes
       a.saved_ns,
       'estimated' AS basis,
       a.basis AS input_basis,  -- of the bytes that the prediction starts from
       s.level,
       a.rule, a.remedy_id  -- stable ids, which memprof-advice(7) lists
FROM derived_advice a
JOIN session s ON s.id = a.session_id
LEFT JOIN layer l ON l.session_id = a.session_id AND l.id = a.layer_id
WHERE a.action IS NULL;

-- Every layer that has a task which the advice would change.
DROP VIEW IF EXISTS advice_layers;
CREATE VIEW advice_layers AS
SELECT a.session_id, a.advice_id, coalesce(l.path, '(no layer)') AS layer
FROM derived_advice_layer a
JOIN derived_advice item ON item.session_id = a.session_id AND item.id = a.advice_id
LEFT JOIN layer l ON l.session_id = a.session_id AND l.id = a.layer_id
WHERE item.action IS NULL;

-- A sentence or two on what limits each kind of step. It also says why there is no advice.
DROP VIEW IF EXISTS verdicts;
CREATE VIEW verdicts AS
SELECT session_id, step_kind, v.verdict,
       m.reason AS no_curve_reason  -- why batch_curve has no rows for it; NULL if it has
FROM derived_verdict v LEFT JOIN derived_missing_curve m USING (session_id, step_kind);

-- One step at other batch sizes. Where it has no rows, verdicts.no_curve_reason says why.
DROP VIEW IF EXISTS batch_curve;
CREATE VIEW batch_curve AS
SELECT p.session_id, p.step_kind, p.batch, p.bytes,
       max(1, p.bytes / p.batch) AS bytes_per_sample,
       p.time_ns,
       1e9 * p.batch / p.time_ns AS samples_per_s,
       p.launch_bound,  -- 1 where the host would set the pace
       p.memory_bytes,  -- device memory that the step would need
       p.fits,          -- 1 where the device has that much; NULL where its size is unknown
       p.is_current,    -- 1 for the batch that ran
       rtrim(CASE WHEN p.is_current THEN 'this run, ' ELSE '' END ||
             CASE WHEN p.launch_bound THEN 'launch-bound, ' ELSE '' END ||
             CASE WHEN NOT p.fits THEN 'does not fit' ELSE '' END, ', ')
           AS note,     -- those three in words
       p.basis, s.level,
       p.largest_batch  -- that fits; the same in every row
FROM derived_batch_point p JOIN session s ON s.id = p.session_id;
