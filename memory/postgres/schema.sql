CREATE TABLE memory_schema (version INTEGER NOT NULL);
INSERT INTO memory_schema VALUES (1);

CREATE TABLE memory_partitions (
    id      BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest  BYTEA NOT NULL UNIQUE, -- of its name, which may be too long for an index
    name    TEXT NOT NULL,
    entries BIGINT NOT NULL
);

CREATE TABLE memory_entries (
    serial    BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    partition BIGINT NOT NULL,
    id        TEXT NOT NULL,
    entry     BYTEA NOT NULL, -- JSON
    -- Its terms, each behind its partition's id. They arrive stemmed, so no parser or dictionary has a say.
    tokens    TEXT[] COLLATE "C" NOT NULL,
    UNIQUE (partition, id)
);
CREATE INDEX memory_postings ON memory_entries USING gin (tokens) WITH (fastupdate = off);

-- How many entries have each token. The index could tell only by reading them all.
CREATE TABLE memory_counts (
    token   TEXT COLLATE "C" PRIMARY KEY,
    entries BIGINT NOT NULL
);
