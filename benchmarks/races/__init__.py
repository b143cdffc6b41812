"""Races against other solvers, each to the same distance from the minimum."""
