-- +goose Up
CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE partitions (
    part    INTEGER PRIMARY KEY,
    mark    INTEGER NOT NULL DEFAULT 0,
    entry   TEXT NOT NULL DEFAULT '',
    rebuilt INTEGER NOT NULL DEFAULT 0,
    guards  TEXT NOT NULL DEFAULT '{}'
);
INSERT INTO partitions (part) VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14), (15);

CREATE TABLE records (
    id      TEXT PRIMARY KEY,
    part    INTEGER NOT NULL,
    state   INTEGER NOT NULL,
    mark    INTEGER NOT NULL,
    written INTEGER NOT NULL,
    name    TEXT,
    fields  BLOB
);
CREATE INDEX records_by_mark ON records (part, state, mark, id);
CREATE INDEX records_by_name ON records (name) WHERE name IS NOT NULL;

CREATE TABLE entries (
    name  TEXT NOT NULL,
    score INTEGER NOT NULL,
    id    TEXT NOT NULL,
    part  INTEGER NOT NULL,
    own   INTEGER NOT NULL,
    PRIMARY KEY (name, score, id)
) WITHOUT ROWID;
CREATE INDEX entries_by_id ON entries (id);

CREATE TABLE checkpoints (
    part   INTEGER NOT NULL,
    number INTEGER NOT NULL,
    signed BLOB NOT NULL,
    PRIMARY KEY (part, number)
);
