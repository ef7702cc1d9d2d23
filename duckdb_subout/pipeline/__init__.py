"""Partitions and peer groups: fitting a model to each, then applying it."""
