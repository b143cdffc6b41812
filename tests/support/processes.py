"""Calls in a process of their own."""

import multiprocessing

PATIENCE = 120


def in_fresh_process(function, *args):
    """Call it where a hang, a signal or the memory of other tests cannot reach the test run."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(function, args).get(PATIENCE)
