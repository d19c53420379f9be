"""Which parts of a frame are segmented, and what the others reuse."""
