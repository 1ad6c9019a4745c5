"""A generated web on loopback, for the demo, the tests and the benchmarks."""
