"""Losses that users write in Python, compiled into a table that the Rust core evaluates."""
