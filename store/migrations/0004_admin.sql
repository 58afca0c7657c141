-- +goose Up

-- Pings, deploys and unreadable deliveries are rare, so answers seldom pay for this.
CREATE INDEX events_without_item ON events (sequence) WHERE item = 0;

-- The log, counted by the minute behind the answers' back. Two days are kept.
CREATE TABLE traffic (
    minute         INTEGER NOT NULL,
    source         TEXT    NOT NULL,
    verdict        TEXT    NOT NULL,
    count          INTEGER NOT NULL,
    first_sequence INTEGER NOT NULL,
    PRIMARY KEY (minute, source, verdict)
) STRICT, WITHOUT ROWID;

-- Each source that the counted part of the log has, and when it last sent.
CREATE TABLE heard (
    source TEXT PRIMARY KEY,
    at     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One row: how far the log is counted, and when a write was last tried for readiness.
CREATE TABLE tally (
    sequence  INTEGER NOT NULL,
    probed_at INTEGER NOT NULL
) STRICT;
INSERT INTO tally VALUES (0, 0);
