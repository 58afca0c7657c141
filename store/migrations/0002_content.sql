-- +goose Up

-- What is owed to each item of a source whose content is read, and what the last
-- read showed. An embedded item can be here before any event has named it.
CREATE TABLE readings (
    key            TEXT    PRIMARY KEY,
    source         TEXT    NOT NULL,
    site           TEXT    NOT NULL,
    kind           TEXT    NOT NULL,
    item_id        TEXT    NOT NULL,
    locale         TEXT    NOT NULL,
    collection     TEXT    NOT NULL,
    -- Names the collection within its source, site and locale.
    list           TEXT    NOT NULL,
    -- The item's newest publish or removal, and whether its content is yet to be read.
    sequence       INTEGER NOT NULL,
    pending        INTEGER NOT NULL,
    -- A read fetches content; a look may also correct the item's state.
    read_due       INTEGER NOT NULL,
    look_due       INTEGER NOT NULL,
    lag_until      INTEGER NOT NULL,
    tries          INTEGER NOT NULL,
    doubts         INTEGER NOT NULL,
    problem        TEXT    NOT NULL,
    -- Set while a deploy should cause another read.
    published_at   INTEGER NOT NULL,
    -- The newest sync record that no look has dealt with.
    record         TEXT    NOT NULL,
    record_version INTEGER NOT NULL,
    record_is_last INTEGER NOT NULL,
    read_at        INTEGER NOT NULL,
    live           INTEGER NOT NULL,
    hidden         INTEGER NOT NULL,
    version        INTEGER NOT NULL,
    rank           INTEGER NOT NULL,
    url            TEXT    NOT NULL,
    -- Hidden itself, or shown by a page that is.
    concealed      INTEGER NOT NULL,
    -- Whether an index may hold the item.
    offered        INTEGER NOT NULL,
    -- Bits: 1 the item must be composed again, 2 so must those that embed it.
    dirty          INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX readings_to_read ON readings (source, read_due) WHERE read_due != 0;
CREATE INDEX readings_to_look_at ON readings (source, look_due) WHERE look_due != 0;
CREATE INDEX readings_to_compose ON readings (source) WHERE dirty != 0;
CREATE INDEX readings_after_deploy ON readings (source) WHERE published_at != 0;
CREATE INDEX readings_with_problems ON readings (source) WHERE problem != '';
CREATE INDEX readings_by_list ON readings (list, rank) WHERE live;
CREATE INDEX readings_with_urls ON readings (list) WHERE url != '';

-- A live item's own content, and what its place and its embeds add to it.
CREATE TABLE contents (
    key           TEXT NOT NULL UNIQUE,
    title         TEXT NOT NULL,
    url           TEXT NOT NULL,
    description   TEXT NOT NULL,
    text          TEXT NOT NULL,
    -- JSON, or empty.
    fields        TEXT NOT NULL,
    embeds        TEXT NOT NULL,
    shown_title   TEXT NOT NULL DEFAULT '',
    embedded_text TEXT NOT NULL DEFAULT '',
    -- The fields with their links filled in; empty if they have none.
    linked_fields TEXT NOT NULL DEFAULT ''
) STRICT;

-- child is an item's key or a list's name.
CREATE TABLE embeds (
    child  TEXT NOT NULL,
    parent TEXT NOT NULL,
    PRIMARY KEY (child, parent)
) STRICT, WITHOUT ROWID;
CREATE INDEX embeds_by_parent ON embeds (parent);

-- The sitemaps of sources with a feed. page is the key of the page that shows the item.
CREATE TABLE places (
    key     TEXT PRIMARY KEY,
    source  TEXT NOT NULL,
    site    TEXT NOT NULL,
    locale  TEXT NOT NULL,
    kind    TEXT NOT NULL,
    item_id TEXT NOT NULL,
    url     TEXT NOT NULL,
    title   TEXT NOT NULL,
    page_id TEXT NOT NULL,
    page    TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX places_by_page ON places (page) WHERE page != '';

-- How far each feed has been read. complete is set once its backfill has ended.
CREATE TABLE cursors (
    source   TEXT    NOT NULL,
    feed     TEXT    NOT NULL,
    cursor   TEXT    NOT NULL,
    complete INTEGER NOT NULL,
    PRIMARY KEY (source, feed)
) STRICT, WITHOUT ROWID;

-- The provisional keys of the addresses that events have named.
CREATE TABLE claims (
    key    TEXT PRIMARY KEY,
    source TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The settings with which each index was last sent all of a source's items.
CREATE TABLE fills (
    destination INTEGER NOT NULL,
    source      TEXT    NOT NULL,
    fingerprint TEXT    NOT NULL,
    PRIMARY KEY (destination, source)
) STRICT, WITHOUT ROWID;
