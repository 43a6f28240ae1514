CREATE TABLE jobs (
    key         INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    -- The server that is to run it; NULL once it has ended.
    owner       TEXT,
    status      TEXT NOT NULL,
    next_run_at INTEGER,
    revision    INTEGER NOT NULL,
    info        TEXT NOT NULL,
    request     TEXT NOT NULL
) STRICT;
CREATE INDEX unfinished_jobs ON jobs (owner, status, key, next_run_at) WHERE owner IS NOT NULL;
CREATE INDEX delayed_jobs ON jobs (owner, next_run_at) WHERE next_run_at IS NOT NULL;

CREATE TABLE job_tokens (
    -- UTC days since the epoch.
    day    INTEGER PRIMARY KEY,
    tokens INTEGER NOT NULL
) STRICT;

CREATE TABLE deliveries (
    number   INTEGER PRIMARY KEY AUTOINCREMENT,
    owner    TEXT NOT NULL,
    lane     TEXT NOT NULL,
    delivery TEXT NOT NULL
) STRICT;
CREATE INDEX deliveries_by_owner ON deliveries (owner);
CREATE INDEX deliveries_by_lane ON deliveries (owner, lane);
