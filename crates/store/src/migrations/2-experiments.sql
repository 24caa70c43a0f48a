CREATE TABLE experiments (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL UNIQUE,
    cancelled INTEGER NOT NULL DEFAULT 0,
    -- As JSON.
    experiment TEXT NOT NULL
);

CREATE TABLE trials (
    experiment INTEGER NOT NULL,
    position INTEGER NOT NULL,
    source TEXT NOT NULL,
    -- As JSON; null for none.
    overrides TEXT,
    retries INTEGER NOT NULL DEFAULT 0,
    -- Null until it is finished, and again after `experiment retry`.
    verdict TEXT,
    root TEXT,
    signature TEXT,
    -- As `experiment show --json` prints it. A retry leaves it, so that its attempts are kept.
    trial TEXT,
    UNIQUE (experiment, position)
);
CREATE INDEX trials_by_verdict ON trials (experiment, verdict, position);

CREATE TABLE reusable_builds (
    -- A hash of all that went into it.
    inputs TEXT PRIMARY KEY,
    build TEXT NOT NULL
);
