"""Which labelled frames can score a model that reads events."""

from segsnn.golden.errors import InputError
from segsnn.golden.inputs import EventInput, FrameInput, ModelInput
from segsnn.sw.frames import resize
from segsnn.sw.gating.motion import Follower
from segsnn.sw.readers.recording import Recording
from segsnn.sw.scoring.evaluation import Drive

PAIRS = 16  # of neighbouring frames that are looked at
MOST_CUTS = 0.25  # of those. CamVid's frames at 1 Hz have twice as many, and those at 15 Hz none.


def scorable(drive: Drive, kind: ModelInput) -> Drive:
    """The drive without the labels of a frame in which the model can see nothing: the first."""
    if isinstance(kind, FrameInput):
        return drive
    if drive.recording.events == "simulated" and not _is_continuous(drive.recording):
        raise InputError(
            f"{drive.name} is not one continuous drive, so events that are simulated between its "
            "frames mean nothing: score this model on one that is, such as CamVid's val split"
        )
    if not isinstance(kind, EventInput):
        return drive
    first = drive.recording.names[0]
    return drive._replace(samples={n: each for n, each in drive.samples.items() if n != first})


def _is_continuous(recording: Recording) -> bool:
    indices, cuts = recording.indices, []
    for start in range(0, len(indices) - 1, -(-len(indices) // PAIRS)):
        loaders = recording.footage.loaders(indices[start : start + 2])
        earlier, later = (resize(load(), recording.size) for load in loaders)
        cuts.append(earlier.shape != later.shape or Follower(earlier)(later) is None)
    return sum(cuts) <= MOST_CUTS * len(cuts)
