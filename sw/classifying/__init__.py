"""One class for a whole recording of events."""
