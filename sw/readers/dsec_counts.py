"""The events of any one frame of DSEC, as training draws them."""

from functools import lru_cache
from pathlib import Path

from segsnn.golden.inputs import Counts
from segsnn.sw.event_input import count_events
from segsnn.sw.readers import dsec
from segsnn.sw.readers.coverage import FileSource
from segsnn.sw.readers.events import EventMap
from segsnn.sw.readers.recording import open_sequence


def read_counts(sequence: dsec.DsecSequence, frame: Path) -> Counts:
    """The events since the frame before, in the view of `sequence.read_frame(frame)`."""
    source, rectify = _opened(sequence)
    packets = source.packets_before(sequence.frames.index(frame))
    return count_events(rectify(packets), dsec.VIEW_SIZE)


def check_events(sequence: dsec.DsecSequence) -> None:
    """Refuse a sequence whose events are missing or cannot be used."""
    _opened(sequence)


@lru_cache(64)  # more sequences than DSEC has
def _opened(sequence: dsec.DsecSequence) -> tuple[FileSource, EventMap]:
    sequence.require(dsec.EVENTS)
    source = open_sequence(sequence).event_source
    assert isinstance(source, FileSource)
    source.file.check_polarity()
    return source, source.event_map()
