"""Corrupts JSON documents, for property tests."""

from hypothesis import strategies as st


def put_somewhere(holder, value, data):
    """Replace one value, at a depth that Hypothesis draws."""
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not isinstance(holder[key], (dict, list)) or not holder[key] or data.draw(st.integers(0, 5)) == 5:
            break
        holder = holder[key]
    holder[key] = value
