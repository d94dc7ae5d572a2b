"""The stages, and their one sequence. Nothing here knows of Prefect or of a terminal."""
