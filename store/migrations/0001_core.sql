-- Times are Unix nanoseconds, and 0 means "none" in them and in references.

-- +goose Up

-- The log: a row for each delivery, whatever its verdict.
CREATE TABLE events (
    sequence    INTEGER PRIMARY KEY,
    event_id    TEXT    NOT NULL,
    source      TEXT    NOT NULL,
    type        TEXT    NOT NULL,
    verdict     TEXT    NOT NULL,
    received_at INTEGER NOT NULL,
    item        INTEGER NOT NULL,
    -- The item's row before this one. Following these gives an item's history
    -- without an index that every answer would have to write to.
    previous    INTEGER NOT NULL,
    delivery_id TEXT    NOT NULL,
    detail      TEXT    NOT NULL,
    -- The rest of the event, as JSON.
    event       BLOB    NOT NULL,
    raw         BLOB
) STRICT;

-- Digests of event ids and delivery ids, and the log row that brought each.
CREATE TABLE seen (
    digest   BLOB PRIMARY KEY,
    sequence INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Each item's newest state. A row with a sequence that is not live is a tombstone.
CREATE TABLE items (
    id         INTEGER PRIMARY KEY,
    key        TEXT    NOT NULL UNIQUE,
    last_entry INTEGER NOT NULL,
    sequence   INTEGER NOT NULL,
    live       INTEGER NOT NULL,
    time       INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    event_id   TEXT    NOT NULL,
    origin     TEXT    NOT NULL,
    collection TEXT    NOT NULL,
    slug       TEXT    NOT NULL,
    title      TEXT    NOT NULL,
    url        TEXT    NOT NULL
) STRICT;
CREATE INDEX items_by_url ON items (url) WHERE url != '';

CREATE TABLE sites (
    source      TEXT    NOT NULL,
    site        TEXT    NOT NULL,
    deployed_at INTEGER NOT NULL,
    PRIMARY KEY (source, site)
) STRICT, WITHOUT ROWID;

-- Events that wait for a deploy.
CREATE TABLE held (
    source   TEXT    NOT NULL,
    site     TEXT    NOT NULL,
    time     INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    untimed  INTEGER NOT NULL,
    PRIMARY KEY (source, site, time, sequence)
) STRICT, WITHOUT ROWID;

CREATE TABLE destinations (
    -- Never reused, so that a new destination cannot inherit another's history.
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL UNIQUE,
    kind        TEXT NOT NULL,
    state       TEXT NOT NULL DEFAULT 'active',
    fingerprint TEXT NOT NULL
) STRICT;

-- A lane is the unfinished work of one destination for one item. It holds the
-- job at its head, so the usual event costs one row.
CREATE TABLE lanes (
    destination   INTEGER NOT NULL,
    item          INTEGER NOT NULL,
    sequence      INTEGER NOT NULL,
    due           INTEGER NOT NULL,
    queued_at     INTEGER NOT NULL,
    -- Set while an attempt is under way; still set, it shows that one was lost.
    deadline      INTEGER NOT NULL DEFAULT 0,
    attempts      INTEGER NOT NULL DEFAULT 0,
    refusals      INTEGER NOT NULL DEFAULT 0,
    failing_since INTEGER NOT NULL DEFAULT 0,
    last_error    TEXT    NOT NULL DEFAULT '',
    -- Indexes: counts requests to write, and when a doubtful write can no longer land.
    revision      INTEGER NOT NULL DEFAULT 0,
    recheck_at    INTEGER NOT NULL DEFAULT 0,
    -- Triggers: the newest sequence that a call has followed.
    covered       INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (destination, item)
) STRICT, WITHOUT ROWID;
CREATE INDEX lanes_by_due ON lanes (destination, due);

-- A stream's jobs behind the head of their lane, and all of a trigger's.
CREATE TABLE jobs (
    destination INTEGER NOT NULL,
    item        INTEGER NOT NULL,
    sequence    INTEGER NOT NULL,
    queued_at   INTEGER NOT NULL,
    PRIMARY KEY (destination, item, sequence)
) STRICT, WITHOUT ROWID;

-- How each finished job ended.
CREATE TABLE outcomes (
    sequence    INTEGER NOT NULL,
    destination INTEGER NOT NULL,
    ending      TEXT    NOT NULL,
    at          INTEGER NOT NULL,
    attempts    INTEGER NOT NULL,
    detail      TEXT    NOT NULL,
    PRIMARY KEY (sequence, destination)
) STRICT, WITHOUT ROWID;
CREATE INDEX dead_letters ON outcomes (destination, sequence) WHERE ending = 'dead';

-- A trigger's calls of the last day. One that surely started nothing is not counted.
CREATE TABLE calls (
    id          INTEGER PRIMARY KEY,
    destination INTEGER NOT NULL,
    at          INTEGER NOT NULL,
    counted     INTEGER NOT NULL
) STRICT;
CREATE INDEX calls_by_time ON calls (destination, at);
