"""Stored models: their schema, and the migrations from earlier formats."""
