"""The names that docs/python-api.md promises."""

from segsnn.golden.errors import InputError
from segsnn.sw.classifying.classifier import Classification, Classifier
from segsnn.sw.demo import demo_recording
from segsnn.sw.device.reference import MismatchError
from segsnn.sw.event_input import event_gating
from segsnn.sw.frames import UNRECORDED, Frame
from segsnn.sw.gating.options import Gating
from segsnn.sw.gating.result import FrameResult
from segsnn.sw.live_events import EventSegmenter
from segsnn.sw.output.raster import SpikeRaster, spike_raster
from segsnn.sw.pipeline import Segmenter
from segsnn.sw.readers.event_recording import open_events
from segsnn.sw.readers.events import EventSimulator
from segsnn.sw.readers.recording import open_recordings

__all__ = [
    "UNRECORDED",
    "Classification",
    "Classifier",
    "EventSegmenter",
    "EventSimulator",
    "Frame",
    "FrameResult",
    "Gating",
    "InputError",
    "MismatchError",
    "Segmenter",
    "SpikeRaster",
    "demo_recording",
    "event_gating",
    "open_events",
    "open_recordings",
    "spike_raster",
]
