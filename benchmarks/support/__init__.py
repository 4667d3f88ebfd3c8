"""What the benchmarks share: timing, generated projects, and real servers and workers."""
