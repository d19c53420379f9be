"""Users' files as frames and events. `recording.open_recordings` is the way in.

Frames: `images`, `video` with `display`, and `dsec` with `png` each give a `footage.Footage`.
Events: `hdf5`, `event_text`, and `cameras` with `prophesee` each give a `packets.EventFile`.
`placing` lays that over the frames, and `coverage` deals its events out to them.
Streams: `sources` opens one, `receiver` keeps up with it by its `pace`, and `stream` gives frames.
"""
