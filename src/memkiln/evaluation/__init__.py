"""Measures of memory quality. Each runs the real pipeline in a scratch home."""
