"""The ledger's format, as ordered steps. A released step is never changed: a change is a new step.

There are no keys or indexes. One writer at a time keeps rows unique, and DuckDB would load and rewrite every
index for each short transaction. A `body` is the JSON of a model in `memkiln.schemas`.
"""

MIGRATIONS = (
    (
        "first format",
        """
        CREATE SEQUENCE serial;
        CREATE TABLE facts (name VARCHAR, value VARCHAR);
        CREATE TABLE runs (
            id INTEGER, command VARCHAR, model VARCHAR, state VARCHAR, started_at TIMESTAMPTZ,
            finished_at TIMESTAMPTZ, finished_by INTEGER, counts VARCHAR);
        CREATE TABLE usage (
            run_id INTEGER, task VARCHAR, model VARCHAR, calls BIGINT, prompt_tokens BIGINT,
            completion_tokens BIGINT, cached_tokens BIGINT, cost DOUBLE);
        CREATE TABLE files (place VARCHAR, version VARCHAR);
        CREATE TABLE tombstones (digest VARCHAR);
        CREATE TABLE todo (
            serial BIGINT DEFAULT nextval('serial'), user_id VARCHAR, stage VARCHAR, memory_ids VARCHAR[]);
        CREATE TABLE receipts (user_id VARCHAR, session_id VARCHAR, receipt VARCHAR);
        CREATE TABLE sessions (user_id VARCHAR, session_id VARCHAR, state VARCHAR, body VARCHAR);
        CREATE TABLE transcripts (user_id VARCHAR, session_id VARCHAR, body VARCHAR);
        CREATE TABLE observations (
            user_id VARCHAR, session_id VARCHAR, id VARCHAR, run_id INTEGER, generation INTEGER, begun_in INTEGER,
            model VARCHAR, prompt_version VARCHAR, body VARCHAR);
        CREATE TABLE rejections (
            user_id VARCHAR, session_id VARCHAR, turn INTEGER, run_id INTEGER, reason VARCHAR, body VARCHAR);
        CREATE TABLE links (
            user_id VARCHAR, first VARCHAR, second VARCHAR, relation VARCHAR, run_id INTEGER, model VARCHAR);
        CREATE TABLE wordings (user_id VARCHAR, key VARCHAR, statements VARCHAR[], asked BOOLEAN, content VARCHAR);
        CREATE TABLE decisions (
            serial BIGINT DEFAULT nextval('serial'), user_id VARCHAR, session_id VARCHAR, run_id INTEGER,
            action VARCHAR, body VARCHAR);
        CREATE TABLE memories (
            user_id VARCHAR, id VARCHAR, key VARCHAR, fingerprint VARCHAR, kind VARCHAR, topic VARCHAR, content VARCHAR,
            valid_from TIMESTAMPTZ, valid_to TIMESTAMPTZ, expires_at TIMESTAMPTZ,
            recorded_from TIMESTAMPTZ, recorded_to TIMESTAMPTZ, observation_ids VARCHAR[], body VARCHAR);
        CREATE TABLE revisions (
            serial BIGINT DEFAULT nextval('serial'), user_id VARCHAR, run_id INTEGER, memory_id VARCHAR,
            action VARCHAR, reason VARCHAR, observation_id VARCHAR, before VARCHAR, after VARCHAR);
        CREATE TABLE left_out (user_id VARCHAR, observation_id VARCHAR, reason VARCHAR, awaits_review BOOLEAN);
        CREATE TABLE turn_flags (user_id VARCHAR, session_id VARCHAR, turn INTEGER, flag VARCHAR);
        CREATE TABLE compared (user_id VARCHAR, body VARCHAR);
        CREATE TABLE notes (user_id VARCHAR, session_id VARCHAR, turn INTEGER, points VARCHAR[]);
        CREATE TABLE playbooks (user_id VARCHAR, key VARCHAR, asked BOOLEAN, cleared BOOLEAN, body VARCHAR);
        """,
    ),
)

FORMAT_VERSION = len(MIGRATIONS)
