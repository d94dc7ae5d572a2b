"""The read side. It knows the published tables, and nothing of the ledger."""
