CREATE TABLE builds (
    id TEXT PRIMARY KEY,
    -- Milliseconds since 1970.
    started INTEGER NOT NULL,
    -- As `build --json` prints it.
    record TEXT NOT NULL
);
CREATE INDEX builds_by_start ON builds (started);

CREATE TABLE remembered_fixes (
    fault TEXT PRIMARY KEY,
    fixes TEXT NOT NULL
);
