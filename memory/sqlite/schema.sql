CREATE TABLE partitions (
    id      INTEGER PRIMARY KEY,
    name    TEXT NOT NULL UNIQUE,
    entries INTEGER NOT NULL
) STRICT;

CREATE TABLE entries (
    serial     INTEGER PRIMARY KEY,
    partition  INTEGER NOT NULL,
    id         TEXT NOT NULL,
    type       TEXT NOT NULL,
    content    TEXT NOT NULL,
    tags       TEXT NOT NULL,    -- a JSON array, or null
    importance REAL NOT NULL,
    created    INTEGER NOT NULL, -- Unix microseconds
    updated    INTEGER NOT NULL,
    terms      TEXT NOT NULL,    -- separated by spaces
    UNIQUE (partition, id)
) STRICT;

-- How many entries have each term. FTS5 could tell only by reading them all.
CREATE TABLE counts (
    partition INTEGER NOT NULL,
    term      TEXT NOT NULL,
    entries   INTEGER NOT NULL,
    PRIMARY KEY (partition, term)
) STRICT, WITHOUT ROWID;

-- A rowid is an entry's serial. Terms arrive stemmed, and this tokenizer leaves them as they are.
CREATE VIRTUAL TABLE postings USING fts5(
    tokens, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
);

-- Looking up a term scans one page of every segment, so keep pages small and segments few.
INSERT INTO postings (postings, rank) VALUES ('pgsz', 1000), ('automerge', 2);
