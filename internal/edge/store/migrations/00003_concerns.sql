-- +goose Up

-- A done task with a concern that no person has dealt with.
ALTER TABLE tasks ADD COLUMN doubtful INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tasks_doubtful ON tasks (id) WHERE doubtful = 1;

-- How many tasks a task awaits. Too low a count is harmless, so older rows start at 0.
ALTER TABLE tasks ADD COLUMN awaiting INTEGER NOT NULL DEFAULT 0;
CREATE INDEX follows_by_follower ON follows (task_id, after_id);

-- What a run adds to the sum of estimated costs. It is negative if the run has reported what an earlier one cost.
ALTER TABLE runs ADD COLUMN estimated_usd DOUBLE PRECISION NOT NULL DEFAULT 0;
-- The tasks that keep a place in a line while their agents resolve a conflict.
CREATE INDEX tasks_keeping_place ON tasks (state, id) WHERE offered_at > 0;

-- A task whose pull request is followed.
ALTER TABLE tasks ADD COLUMN followed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tasks_followed ON tasks (id) WHERE followed = 1;

-- When a task's pause ends by itself; 0 is never.
ALTER TABLE tasks ADD COLUMN paused_until BIGINT NOT NULL DEFAULT 0;
CREATE INDEX tasks_paused_until ON tasks (paused_until) WHERE paused_until > 0;
CREATE INDEX tasks_paused ON tasks (state) WHERE paused = 1;
-- When a repeating task next adds an occurrence; 0 for any other.
ALTER TABLE tasks ADD COLUMN repeats_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX tasks_repeating ON tasks (repeats_at) WHERE repeats_at > 0;
-- A task whose next run may start outside a host's hours.
ALTER TABLE tasks ADD COLUMN any_hour INTEGER NOT NULL DEFAULT 0;

CREATE TABLE tags (
    tag     TEXT NOT NULL,
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    PRIMARY KEY (tag, task_id)
);
CREATE INDEX tags_by_task ON tags (task_id);

-- A task whose finished work waits for a person's review.
ALTER TABLE tasks ADD COLUMN unreviewed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX tasks_unreviewed ON tasks (doubtful DESC, id) WHERE unreviewed = 1;

-- When a gate took its recommendation because nobody had answered; 0 for any other.
ALTER TABLE gates ADD COLUMN timed_out_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX gates_timed_out ON gates (timed_out_at) WHERE timed_out_at > 0;

CREATE TABLE ballots (
    id         TEXT PRIMARY KEY,
    rev        BIGINT NOT NULL,
    gate_id    BIGINT NOT NULL REFERENCES gates (id),
    channel    TEXT NOT NULL,
    used       INTEGER NOT NULL,
    retired_at BIGINT NOT NULL,
    body       TEXT NOT NULL
);
CREATE INDEX ballots_by_channel ON ballots (channel, retired_at);
