"""Benchmarks and measured comparisons. Run them from a checkout, on a quiet machine."""
