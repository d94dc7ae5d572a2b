"""Measurements of speed, cost and memory. docs/performance.md gives the method."""
