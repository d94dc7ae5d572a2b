"""The record, in DuckDB. Everything else can be rebuilt from it."""

from memkiln.ledger.database import Db, Ledger

__all__ = ["Db", "Ledger"]
