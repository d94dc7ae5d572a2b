"""memkiln and Mem0 on the same sessions, against the same stand-ins: python -m benchmarks"""
