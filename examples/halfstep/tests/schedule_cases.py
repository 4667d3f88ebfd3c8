"""Golden data for warmup_cosine, from its formula."""

rates = {
    "first": {"step": 0, "peak": 0.1, "warmup": 10, "total": 110, "expected": 0.1 / 10},
    "peak": {"step": 10, "peak": 0.1, "warmup": 10, "total": 110, "expected": 0.1},
    "falling": {"step": 35, "peak": 0.1, "warmup": 10, "total": 110, "expected": 0.08535533906},
    "past_the_end": {"step": 150, "peak": 0.1, "warmup": 10, "total": 110, "expected": 0.0},
}
