"""The Python side of gb.python. The gbrun program carries its own copy, and needs none installed."""
