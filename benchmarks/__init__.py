"""The measurements in docs/benchmarks.md. Each module says how to run it."""
