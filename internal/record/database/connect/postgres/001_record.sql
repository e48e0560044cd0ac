-- +goose Up
-- Ids and names sort by their bytes, as they do in Redis.
CREATE TABLE settings (
    name  text PRIMARY KEY,
    value text NOT NULL
);

CREATE TABLE partitions (
    part    integer PRIMARY KEY,
    mark    bigint NOT NULL DEFAULT 0,
    entry   text NOT NULL DEFAULT '',
    rebuilt bigint NOT NULL DEFAULT 0,
    guards  text NOT NULL DEFAULT '{}'
);
INSERT INTO partitions (part) VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12), (13), (14), (15);

CREATE TABLE records (
    id      text COLLATE "C" PRIMARY KEY,
    part    integer NOT NULL,
    state   integer NOT NULL,
    mark    bigint NOT NULL,
    written bigint NOT NULL,
    name    text COLLATE "C",
    fields  bytea
);
-- Sealed bytes do not compress, so PostgreSQL need not try.
ALTER TABLE records ALTER COLUMN fields SET STORAGE EXTERNAL;
CREATE INDEX records_by_mark ON records (part, state, mark, id);
CREATE INDEX records_by_name ON records (name) WHERE name IS NOT NULL;

CREATE TABLE entries (
    name  text COLLATE "C" NOT NULL,
    score bigint NOT NULL,
    id    text COLLATE "C" NOT NULL,
    part  integer NOT NULL,
    own   boolean NOT NULL,
    PRIMARY KEY (name, score, id)
);
CREATE INDEX entries_by_id ON entries (id);

CREATE TABLE checkpoints (
    part   integer NOT NULL,
    number bigint NOT NULL,
    signed bytea NOT NULL,
    PRIMARY KEY (part, number)
);

-- This only takes up room; see reserve.go. A column of fixed width needs no TOAST index, which TRUNCATE would need room to rebuild.
CREATE UNLOGGED TABLE reserve (filler name) WITH (fillfactor = 10, autovacuum_enabled = false);

-- Amounts are exact fractions as text. size is used as a float, only to find the fullest account.
CREATE TABLE accounts (
    account text COLLATE "C" PRIMARY KEY,
    budget  text COLLATE "C" NOT NULL,
    used    text NOT NULL,
    size    double precision NOT NULL
);
CREATE INDEX accounts_by_size ON accounts (budget, size);

CREATE TABLE shares (
    id      text COLLATE "C" NOT NULL,
    account text COLLATE "C" NOT NULL,
    budget  text COLLATE "C" NOT NULL,
    amount  text NOT NULL,
    taken   bigint NOT NULL,
    due     bigint,
    PRIMARY KEY (id, account)
);
CREATE INDEX shares_by_account ON shares (account, taken);
CREATE INDEX shares_by_budget ON shares (budget, taken);
CREATE INDEX shares_by_due ON shares (due) WHERE due IS NOT NULL;
