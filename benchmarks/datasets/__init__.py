"""The problems that the benchmarks fit: public data, generated data, and ways to spoil them."""
