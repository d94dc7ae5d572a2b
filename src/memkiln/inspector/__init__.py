"""A web app that shows what is remembered, and why."""
