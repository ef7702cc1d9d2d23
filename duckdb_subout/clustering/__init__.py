"""Definitions 1 to 4 of the paper; exact and guided search."""
