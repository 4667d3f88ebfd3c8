"""Golden data for AdamW, worked out by hand or with torch.optim.AdamW in float64."""

steps = {
    # The first step moves each weight by the rate, whatever the gradient's size.
    "first": {
        "weights": [1.0, -2.0],
        "gradients": [[0.5, -4.0]],
        "lr": 0.1,
        "expected_weights": [1 - 0.1, -2 + 0.1],
        "expected_state": {"step": 1, "mean": [0.5 / 10, -4 / 10], "square": [0.25 / 1000, 16 / 1000]},
    },
    "turning": {
        "weights": [1.0, -2.0],
        "gradients": [[0.5, -4.0], [-1.0, -1.0], [0.25, 2.0]],
        "lr": 0.1,
        "expected_weights": [0.95027942, -1.787085073],
    },
    # Written with too few digits, which gets a warning.
    "rounded": {
        "weights": [1.25],
        "gradients": [[0.5], [-1.0]],
        "lr": 0.1,
        "expected_weights": [1.187],
    },
}
