"""Prefect flows, and the places where a run happens. Ids go in and counts come out: Prefect never holds text."""
