"""Keeps the LanceDB tables equal to what the ledger says that agents may read."""

from memkiln.publish.publisher import Publisher

__all__ = ["Publisher"]
