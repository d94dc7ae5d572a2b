"""The OpenAI Agents SDK's SQLite sessions."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC
from itertools import groupby
from pathlib import Path

from memkiln.readers.document import Document, Format
from memkiln.readers.envelope import first_time
from memkiln.readers.fields import Fields, as_id, decoded
from memkiln.readers.results import BadFile, BadRecord
from memkiln.readers.times import Clock
from memkiln.readers.turns import turns
from memkiln.schemas.transcript import Message, Session

_COLUMNS = {"id", "session_id", "message_data", "created_at"}
_ON_MAIN_BRANCH = """
    where id in (select message_id from message_structure where branch_id = 'main')
       or id not in (select message_id from message_structure)"""
# SQLite's own times are UTC with no mark, whatever zone the user names.
_CLOCK = Clock(UTC, None)


def recognises(document: Document) -> bool:
    if not document.head_bytes.startswith(b"SQLite format 3\0"):
        return False
    try:
        with closing(_connect(document)) as database:
            return bool(_message_tables(database))
    except (sqlite3.Error, UnicodeDecodeError):
        # Reading says what is wrong with it.
        return True


def read(document: Document) -> Iterator[Session]:
    try:
        with closing(_connect(document)) as database:
            branched = database.execute("select 1 from sqlite_master where name = 'message_structure'").fetchone()
            for table in _message_tables(database):
                query = f"select session_id, id, message_data, created_at from {table}"
                rows = database.execute(f"{query} {_ON_MAIN_BRANCH if branched else ''} order by session_id, id")
                for session_id, group in groupby(rows, key=lambda row: row[0]):
                    messages: list[Message] = []
                    for _, id, data, created_at in group:
                        with document.record(id if isinstance(id, int) else None):
                            messages += turns(_item(data), _CLOCK.read(created_at))
                    yield Session(session_id=as_id(session_id), started_at=first_time(messages), messages=messages)
    except (sqlite3.Error, UnicodeDecodeError):
        raise BadFile("The database is damaged or locked. Copy it with sqlite3's .backup, and name the copy.") from None


def _item(data: object) -> Fields:
    value = decoded(data.decode(errors="replace") if isinstance(data, bytes) else data)
    if not isinstance(value, dict):
        raise BadRecord("The row with this id is not valid JSON, and was skipped. Correct it, or delete it.")
    if "__enc__" in value:
        raise BadRecord("The row with this id is encrypted. Export the session with the SDK's get_items() as JSON.")
    return Fields(value)


def _connect(document: Document) -> sqlite3.Connection:
    if path := document.source.path:
        # With no write-ahead log there is no writer, and `immutable` leaves no files beside the database.
        live = any(Path(f"{path}-{suffix}").exists() for suffix in ("wal", "journal"))
        database = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable={int(not live)}", uri=True)
    else:
        if document.source.beside(f"{Path(document.name).name}-wal"):
            raise BadFile("This database's latest rows are in the -wal file beside it. Unpack the archive first.")
        with document.source.open() as stream:
            data = bytearray(stream.read())
        # In memory a database cannot be in WAL mode, which these two bytes declare.
        data[18:20] = b"\1\1"
        database = sqlite3.connect(":memory:")
        database.deserialize(data)
    database.text_factory = lambda text: text.decode(errors="replace")
    return database


def _message_tables(database: sqlite3.Connection) -> list[str]:
    """Their names are configurable, so they are known by their columns."""
    names = database.execute("select name from sqlite_master where type = 'table' and rootpage > 0").fetchall()
    return [
        '"{}"'.format(str(name).replace('"', '""'))
        for (name,) in names
        if {column for (column,) in database.execute("select name from pragma_table_info(?)", [name])} >= _COLUMNS
    ]


FORMAT = Format("Agents SDK SQLite", recognises, read)
