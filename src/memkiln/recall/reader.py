"""Reads owners' rows from the tables, and keeps the recent ones until their table changes."""

import threading
import time
from collections import OrderedDict
from typing import Any, NamedTuple

import pyarrow as pa

from memkiln.recall.index import Index
from memkiln.recall.tables import PLAYBOOKS, StorageFailure, Tables, recorded_space, rows_of
from memkiln.schemas.publication import APP_OWNER

_CACHE_BYTES = 256 * 2**20
_CACHE_ENTRIES = 2048
# An erasure or a rebuild can remove the files of a read that is under way.
_RETRY_PAUSES = (0, 0.05, 0.25)


class _Key(NamedTuple):
    owner: str
    tables: tuple[str, ...]


class Reader:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._lock = threading.Lock()
        self._open: dict[str, Any] = {}
        self._editions: dict[str, object] = {}
        self._indexes: OrderedDict[_Key, Index] = OrderedDict()
        self._bytes = 0
        # Shared playbooks are the same for everyone.
        self._playbooks: tuple[object, pa.Table] | None = None

    def index(self, owner: str, names: tuple[str, ...]) -> Index | None:
        """The owner's rows in these tables, as they are now. None if there are none."""
        key = _Key(owner, names)
        for pause in _RETRY_PAUSES:
            try:
                return self._read(key)
            except StorageFailure:
                self._start_again()
                time.sleep(pause)
        return self._read(key)

    def _read(self, key: _Key) -> Index | None:
        with self._tables.explaining_failures():
            tables = self._handles(key.tables)
            editions = {name: self._tables.edition(name, table) for name, table in tables.items()}
            with self._lock:
                self._drop_changed({name: editions.get(name) for name in key.tables})
                if key in self._indexes:
                    self._indexes.move_to_end(key)
                    return self._indexes[key]
            parts = [
                self._shared(table, editions[name]) if name == PLAYBOOKS else rows_of(table, [key.owner])
                for name, table in tables.items()
            ]
            if not any(map(len, parts)):
                return None
            space = recorded_space(next(iter(tables.values())).schema)
            rows = pa.concat_tables(filter(len, parts), promote_options="default")
        if "outdated" not in rows.column_names:
            rows = rows.append_column("outdated", pa.nulls(len(rows), pa.bool_()))
        index = Index(rows, space)
        with self._lock:
            if all(self._editions.get(name) == editions.get(name) for name in key.tables):
                self._keep(key, index)
        return index

    def _handles(self, names: tuple[str, ...]) -> dict[str, Any]:
        with self._lock:
            if unopened := set(names) - self._open.keys():
                for name in unopened.intersection(self._tables.names()):
                    self._open[name] = self._tables.database.open_table(name)
            return {name: self._open[name] for name in names if name in self._open}

    def _shared(self, table: Any, current: object) -> pa.Table:
        known = self._playbooks
        if known is None or known[0] != current:
            known = self._playbooks = (current, rows_of(table, [APP_OWNER]))
        return known[1]

    def _drop_changed(self, editions: dict[str, object]) -> None:
        if changed := {name for name, current in editions.items() if self._editions.get(name) != current}:
            self._editions |= editions
            for key in [key for key in self._indexes if changed.intersection(key.tables)]:
                self._bytes -= self._indexes.pop(key).bytes

    def _keep(self, key: _Key, index: Index) -> None:
        if key not in self._indexes:
            self._indexes[key] = index
            self._bytes += index.bytes
        while len(self._indexes) > 1 and (self._bytes > _CACHE_BYTES or len(self._indexes) > _CACHE_ENTRIES):
            self._bytes -= self._indexes.popitem(last=False)[1].bytes

    def _start_again(self) -> None:
        with self._lock:
            self._open.clear()
            self._tables.reconnect()
