-- Columns are what queries select by. The rest of a record is JSON in `body`.
-- Times are Unix nanoseconds, and flags are 0 or 1.

-- +goose Up
CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE tasks (
    id         BIGINT PRIMARY KEY,
    rev        BIGINT NOT NULL,
    state      TEXT NOT NULL,
    suspicion  INTEGER NOT NULL,
    priority   BIGINT NOT NULL,
    started    INTEGER NOT NULL,
    live       INTEGER NOT NULL,
    wait_since BIGINT NOT NULL,
    wait_until BIGINT NOT NULL,
    service    TEXT NOT NULL,
    agent      TEXT NOT NULL, -- of its next run
    account    TEXT NOT NULL,
    fallback   TEXT NOT NULL, -- the agent that could take it over
    pool       TEXT NOT NULL,
    paused     INTEGER NOT NULL,
    outside    INTEGER NOT NULL, -- its next step is not the daemon's to start
    slot       TEXT NOT NULL, -- the target that a candidate queues for
    offered_at BIGINT NOT NULL,
    repo       TEXT NOT NULL,
    parent     BIGINT NOT NULL,
    root       BIGINT NOT NULL, -- its topmost ancestor
    env        TEXT NOT NULL, -- empty once no run can need it
    moved_at   BIGINT NOT NULL,
    title      TEXT NOT NULL, -- in lower case, to search by
    body       TEXT NOT NULL
);
CREATE INDEX tasks_by_state ON tasks (state, moved_at);
-- It leads with state, or SQLite would prefer tasks_by_state and sort the whole queue.
CREATE INDEX tasks_in_turn ON tasks (state, outside, suspicion, priority DESC, started DESC, id) WHERE state = 'ready';
CREATE INDEX tasks_begun ON tasks (state, started) WHERE state = 'ready' AND started = 1;
CREATE INDEX tasks_mending ON tasks (state, started) WHERE state = 'pending' AND started = 1;
CREATE INDEX tasks_movable ON tasks (state, agent, fallback) WHERE state = 'ready' AND fallback <> '';
CREATE INDEX tasks_in_line ON tasks (state, slot, offered_at, id) WHERE state = 'candidate';
-- One candidate at a time is validated for a target.
CREATE UNIQUE INDEX tasks_in_slot ON tasks (slot) WHERE slot <> '' AND state IN ('validating', 'reviewing');
CREATE INDEX tasks_waiting ON tasks (wait_until) WHERE wait_until > 0;
CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent > 0;
CREATE INDEX tasks_by_root ON tasks (root) WHERE root > 0;
CREATE INDEX tasks_by_env ON tasks (env) WHERE env <> '';

CREATE TABLE prompts (
    task_id BIGINT PRIMARY KEY REFERENCES tasks (id),
    prompt  TEXT NOT NULL
);

-- Every task that was made from an issue.
CREATE TABLE issue_tasks (
    issue      TEXT NOT NULL,
    task_id    BIGINT NOT NULL REFERENCES tasks (id),
    unfinished INTEGER NOT NULL,
    PRIMARY KEY (issue, task_id)
);
CREATE INDEX issue_tasks_unfinished ON issue_tasks (unfinished, task_id) WHERE unfinished = 1;

CREATE TABLE follows (
    after_id BIGINT NOT NULL REFERENCES tasks (id),
    task_id  BIGINT NOT NULL REFERENCES tasks (id),
    PRIMARY KEY (after_id, task_id)
);

CREATE TABLE runs (
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    number  INTEGER NOT NULL,
    rev     BIGINT NOT NULL,
    host    TEXT NOT NULL,
    live    INTEGER NOT NULL,
    agent   TEXT NOT NULL,
    account TEXT NOT NULL,
    pool    TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at   BIGINT NOT NULL, -- 0 while it is live
    tokens     BIGINT NOT NULL, -- these two are 0 if unknown
    cost_usd   DOUBLE PRECISION NOT NULL,
    outcome TEXT NOT NULL, -- empty while it is live
    body    TEXT NOT NULL,
    PRIMARY KEY (task_id, number)
);
-- No task runs twice at once, whatever the code above may get wrong.
CREATE UNIQUE INDEX runs_live ON runs (task_id) WHERE live = 1;
CREATE INDEX runs_by_end ON runs (ended_at);

-- What a host's runs held of its memory, and what was left.
CREATE TABLE samples (
    at   BIGINT NOT NULL,
    host TEXT NOT NULL,
    used BIGINT NOT NULL,
    free BIGINT, -- null if unknown
    PRIMARY KEY (at, host)
);

CREATE TABLE pipelines (
    id   BIGINT PRIMARY KEY,
    rev  BIGINT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE schedules (
    name   TEXT PRIMARY KEY,
    rev    BIGINT NOT NULL,
    active INTEGER NOT NULL,
    env    TEXT NOT NULL,
    body   TEXT NOT NULL
);

CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    rev  BIGINT NOT NULL,
    body TEXT NOT NULL
);

CREATE TABLE gates (
    id      BIGINT PRIMARY KEY,
    rev     BIGINT NOT NULL,
    is_open INTEGER NOT NULL,
    body    TEXT NOT NULL
);
CREATE INDEX gates_open ON gates (id) WHERE is_open = 1;

-- Every task that a gate has held. Its body says which it still does.
CREATE TABLE gate_tasks (
    task_id BIGINT NOT NULL REFERENCES tasks (id),
    gate_id BIGINT NOT NULL REFERENCES gates (id),
    PRIMARY KEY (task_id, gate_id)
);

CREATE TABLE breakers (
    service TEXT NOT NULL,
    agent   TEXT NOT NULL,
    rev     BIGINT NOT NULL,
    is_open INTEGER NOT NULL,
    strikes INTEGER NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (service, agent)
);
CREATE INDEX breakers_struck ON breakers (service, agent) WHERE strikes > 0;

CREATE TABLE alerts (
    id        BIGINT PRIMARY KEY,
    alert_key TEXT NOT NULL,
    closed_at BIGINT NOT NULL,
    acked     INTEGER NOT NULL DEFAULT 0,
    body      TEXT NOT NULL
);
CREATE UNIQUE INDEX alerts_open ON alerts (alert_key) WHERE closed_at = 0;

CREATE TABLE outbox (
    id      BIGINT PRIMARY KEY,
    sent_at BIGINT NOT NULL,
    body    TEXT NOT NULL
);
CREATE INDEX outbox_unsent ON outbox (id) WHERE sent_at = 0;

CREATE TABLE reports (
    id      BIGINT PRIMARY KEY,
    kind    TEXT NOT NULL,
    topic   TEXT NOT NULL,
    task_id BIGINT NOT NULL, -- 0 outside a run
    receipt TEXT NOT NULL,
    body    TEXT NOT NULL
);
-- No report of a run is taken twice.
CREATE UNIQUE INDEX reports_received ON reports (receipt) WHERE receipt <> '';
CREATE INDEX reports_by_kind ON reports (kind, id);
CREATE INDEX reports_by_task ON reports (task_id, id);
CREATE INDEX reports_outside ON reports (task_id, kind, topic, id) WHERE task_id = 0;

-- The names that tasks have in the ops folder.
CREATE TABLE reporters (
    task_id  BIGINT NOT NULL REFERENCES tasks (id),
    service  TEXT NOT NULL,
    agent    TEXT NOT NULL,
    state    TEXT NOT NULL,
    started  INTEGER NOT NULL, -- and not finished
    moved_at BIGINT NOT NULL,
    PRIMARY KEY (task_id, service, agent)
);
CREATE INDEX reporters_by_name ON reporters (service, agent, state, started, moved_at);

CREATE TABLE events (
    id         BIGINT PRIMARY KEY,
    at         BIGINT NOT NULL,
    actor      TEXT NOT NULL,
    kind       TEXT NOT NULL,
    task_id    BIGINT NOT NULL,
    run        INTEGER NOT NULL,
    from_state TEXT NOT NULL,
    to_state   TEXT NOT NULL,
    reason     TEXT NOT NULL
);
CREATE INDEX events_by_task ON events (task_id, id);
CREATE INDEX events_by_kind ON events (kind, id);

CREATE TABLE requests (
    id      TEXT PRIMARY KEY,
    digest  TEXT NOT NULL,
    result  TEXT NOT NULL,
    at      BIGINT NOT NULL
);
CREATE INDEX requests_by_age ON requests (at);
