CREATE TABLE sessions (
    key    INTEGER PRIMARY KEY AUTOINCREMENT,
    id     TEXT NOT NULL UNIQUE,
    -- The server that last ran it. It is alive while it holds owners/<owner>.lock.
    owner  TEXT NOT NULL,
    record TEXT NOT NULL
) STRICT;

-- One row for the events that a session wrote together, with its state after them.
CREATE TABLE chunks (
    session      INTEGER NOT NULL,
    last_seq     INTEGER NOT NULL,
    first_seq    INTEGER NOT NULL,
    ts           INTEGER NOT NULL,
    status       TEXT NOT NULL,
    pending_from INTEGER,
    events       TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX chunks_by_seq ON chunks (session, last_seq);

CREATE TABLE decisions (
    id          INTEGER PRIMARY KEY,
    ts          INTEGER NOT NULL,
    session_id  TEXT NOT NULL,
    tool_name   TEXT NOT NULL,
    cwd         TEXT NOT NULL,
    verdict     TEXT NOT NULL,
    resolved_by TEXT NOT NULL,
    -- The toolUseId of a call that was left to its agent, which may yet ask about it.
    provisional TEXT,
    entry       TEXT NOT NULL
) STRICT;
CREATE INDEX provisional_decisions ON decisions (session_id, provisional) WHERE provisional IS NOT NULL;

CREATE TABLE rules (
    id         TEXT NOT NULL UNIQUE,
    cwd        TEXT NOT NULL,
    list       TEXT NOT NULL,
    rule       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    UNIQUE (cwd, list, rule)
) STRICT;
