-- +goose Up

-- What a host must offer to run a task, where the task was added, and who has its conversation.
ALTER TABLE tasks ADD COLUMN label TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN program TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN remote TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN origin TEXT NOT NULL DEFAULT '';
ALTER TABLE tasks ADD COLUMN holder TEXT NOT NULL DEFAULT '';
CREATE INDEX tasks_by_program ON tasks (program) WHERE program <> '' AND state IN ('ready', 'candidate');

ALTER TABLE runs ADD COLUMN term BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN abandoned INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_live_on ON runs (host, task_id) WHERE live = 1;
CREATE INDEX runs_abandoned ON runs (host) WHERE abandoned = 1;
CREATE INDEX runs_of_account ON runs (account) WHERE live = 1;
CREATE INDEX runs_of_agent ON runs (agent) WHERE live = 1;
CREATE INDEX runs_in_pool ON runs (pool) WHERE live = 1 AND pool <> '';

CREATE TABLE hosts (
    name       TEXT PRIMARY KEY,
    rev        BIGINT NOT NULL,
    folder     TEXT NOT NULL UNIQUE,
    taking     INTEGER NOT NULL, -- it serves, and is not draining
    crowded    INTEGER NOT NULL,
    body       TEXT NOT NULL,
    -- Its lease, which is renewed with no new revision.
    term       BIGINT NOT NULL DEFAULT 0,
    seen_at    BIGINT NOT NULL DEFAULT 0,
    due_at     BIGINT NOT NULL DEFAULT 0,
    expires_at BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE offers (
    host  TEXT NOT NULL REFERENCES hosts (name) ON DELETE CASCADE,
    offer TEXT NOT NULL,
    PRIMARY KEY (host, offer)
);
