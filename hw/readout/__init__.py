"""From class scores to a run-length coded mask."""
