-- +goose Up

-- What a trigger remembers from one call to the next.
CREATE TABLE triggers (
    destination INTEGER PRIMARY KEY,
    -- A burst was given up on, and no call has succeeded since.
    behind      INTEGER NOT NULL DEFAULT 0,
    -- The latest call was made by the gateway's own process, and cannot outlive it.
    in_process  INTEGER NOT NULL
) STRICT;

-- The newest change of a site for which a trigger was called before its deploy.
CREATE TABLE undeployed (
    destination INTEGER NOT NULL,
    source      TEXT    NOT NULL,
    site        TEXT    NOT NULL,
    time        INTEGER NOT NULL,
    PRIMARY KEY (destination, source, site)
) STRICT, WITHOUT ROWID;
