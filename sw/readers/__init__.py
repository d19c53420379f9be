"""Users' files as frames and events. `recording.open_recordings` is the way in."""
