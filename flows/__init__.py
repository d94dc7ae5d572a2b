"""Prefect flows: thin, with ids in and counts out."""
