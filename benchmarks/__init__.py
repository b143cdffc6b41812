"""The measurements in docs/explanations/benchmarks.md. Each module says how to run it."""
