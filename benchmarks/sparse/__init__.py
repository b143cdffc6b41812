"""The benchmarks of sparse models."""
