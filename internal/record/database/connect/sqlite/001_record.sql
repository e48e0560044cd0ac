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

-- Amounts are exact fractions as text. size is used as a float, only to find the fullest account.
CREATE TABLE accounts (
    account TEXT PRIMARY KEY,
    budget  TEXT NOT NULL,
    used    TEXT NOT NULL,
    size    REAL NOT NULL
) WITHOUT ROWID;
CREATE INDEX accounts_by_size ON accounts (budget, size);

CREATE TABLE shares (
    id      TEXT NOT NULL,
    account TEXT NOT NULL,
    budget  TEXT NOT NULL,
    amount  TEXT NOT NULL,
    taken   INTEGER NOT NULL,
    due     INTEGER,
    PRIMARY KEY (id, account)
) WITHOUT ROWID;
CREATE INDEX shares_by_account ON shares (account, taken);
CREATE INDEX shares_by_budget ON shares (budget, taken);
CREATE INDEX shares_by_due ON shares (due) WHERE due IS NOT NULL;
