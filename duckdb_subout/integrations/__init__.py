"""Thin clients of the SQL surface for other tools. Each is an optional extra."""
