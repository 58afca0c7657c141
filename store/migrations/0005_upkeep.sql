-- +goose Up

-- One row: what filing, pruning and restoring remember.
CREATE TABLE upkeep (
    -- Every sequence up to this may have been issued before a restore.
    sequence_floor INTEGER NOT NULL DEFAULT 0,
    -- The ids of the log up to this sequence are in `seen`.
    filed_through  INTEGER NOT NULL DEFAULT 0,
    -- The log is pruned up to this sequence, by a sweep that began at swept_at.
    pruned_through INTEGER NOT NULL DEFAULT 0,
    swept_at       INTEGER NOT NULL DEFAULT 0,
    -- The clock at the last pruning, and for how many more nanoseconds of
    -- running time it is doubted after a jump.
    pruned_at      INTEGER NOT NULL DEFAULT 0,
    doubted_for    INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO upkeep DEFAULT VALUES;

-- The destinations that a restore paused, until anyone resumes them.
CREATE TABLE restored (destination INTEGER PRIMARY KEY) STRICT;
-- +goose StatementBegin
CREATE TRIGGER end_of_restore AFTER UPDATE OF state ON destinations WHEN new.state != 'paused'
BEGIN
    DELETE FROM restored WHERE destination = new.id;
END;
-- +goose StatementEnd

-- Removals that a restore found in the database it replaced, as public JSON, until the next start.
CREATE TABLE carried (id INTEGER PRIMARY KEY, event BLOB NOT NULL) STRICT;

-- Trouble whose end has not been announced yet.
CREATE TABLE alerts (
    key       TEXT PRIMARY KEY,
    since     INTEGER NOT NULL,
    message   TEXT    NOT NULL,
    announced INTEGER NOT NULL,
    ended_at  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
