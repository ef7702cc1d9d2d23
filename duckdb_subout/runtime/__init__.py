"""Threads, cancelling, progress, reuse and compiling."""
