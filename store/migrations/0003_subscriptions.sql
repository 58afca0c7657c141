-- +goose Up

CREATE TABLE subscription_keys (
    -- Never reused, so that a request under way cannot act as a later key.
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT    NOT NULL UNIQUE,
    -- SHA-256 of the token, which is too random to be guessed from it.
    hash       BLOB    NOT NULL UNIQUE,
    -- A JSON list of names.
    sources    TEXT    NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE subscriptions (
    -- Its row in `destinations` has the id -number.
    number     INTEGER PRIMARY KEY AUTOINCREMENT,
    id         TEXT    NOT NULL UNIQUE,
    key        INTEGER NOT NULL,
    -- The match as JSON, with its sources narrowed to the key's.
    filter     TEXT    NOT NULL,
    -- The URL and the signing secret, encrypted.
    sealed     BLOB    NOT NULL,
    created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX subscriptions_by_key ON subscriptions (key);

-- The delivery logs. Negative ids keep the config's destinations from paying for this index.
CREATE INDEX subscription_outcomes ON outcomes (destination, sequence) WHERE destination < 0;
