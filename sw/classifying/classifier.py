"""From a recording of events to its class: the `Classifier` that users call."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from segsnn.golden.errors import InputError, Option
from segsnn.golden.inputs import SpikeInput
from segsnn.golden.model import Model
from segsnn.sw.classifying.recordings import read_counts
from segsnn.sw.device.interface import Device, submit
from segsnn.sw.device.opening import open_device
from segsnn.sw.device.pipe import Pipe
from segsnn.sw.device.reference import GoldenDevice, MismatchError
from segsnn.sw.frames import as_events
from segsnn.sw.models import open_model
from segsnn.sw.readers.options import Formats

# A file; events with the fields x, y, t (us) and p, as tonic has them; or counts [T, p, y, x].
EventsOrCounts = str | PathLike[str] | NDArray
_QUEUED = 4  # recordings that are sent ahead, so that a board does not wait for the host


@dataclass(frozen=True, eq=False)
class Classification:
    """One recording's class, and its counters by layer name. A tie goes to the lowest id."""

    class_id: int
    name: str
    scores: NDArray[np.int32]  # by class id
    synaptic_ops: Mapping[str, int]
    spikes: Mapping[str, int]
    cycles: int | None  # None on the golden model


class Classifier:
    """Gives each recording of events one class, with a model that `import-nir --samples` made.

    `device` and `verify` are as for a `Segmenter`. `formats` says what event files do not.
    """

    def __init__(
        self,
        device: Pipe | Callable[[Model], Device] = GoldenDevice,
        *,
        model: Model | str | PathLike[str],
        verify: bool = False,
        formats: Formats = Formats(),  # noqa: B008
    ) -> None:
        self.model = model if isinstance(model, Model) else open_model(model)
        if not isinstance(self.model.input, SpikeInput):
            raise InputError(f"this {Option('model')} segments, and gives no class for a recording")
        self._reads, self._formats = self.model.input, formats
        self.device = open_device(device, self.model, verify=verify)
        self.clock_hz = self.device.clock_hz

    def classify(self, recording: EventsOrCounts) -> Classification:
        return self._submit(recording)()

    def run(self, recordings: Iterable[EventsOrCounts]) -> Iterator[Classification]:
        """`classify` for each in turn, with the next few already on their way to the device."""
        waiting = deque[Callable[[], Classification]]()
        for recording in recordings:
            try:
                waiting.append(self._submit(recording))
            except InputError:  # which must not cost the results of those before it
                yield from (collect() for collect in waiting)
                raise
            if len(waiting) > _QUEUED:
                yield waiting.popleft()()
        yield from (collect() for collect in waiting)

    def _submit(self, recording: EventsOrCounts) -> Callable[[], Classification]:
        pending = submit(self.device, [self._reads.spikes(self._counts(recording))], scores=True)
        where = "" if isinstance(recording, np.ndarray) else f"{recording}: "

        def collect() -> Classification:
            try:
                (result,) = pending()
            except MismatchError as error:
                raise MismatchError(f"{where}{error}") from None
            class_id, scores = int(result.mask[0, 0]), np.ravel(result.scores)  # type: ignore[arg-type]
            name = self.model.classes[class_id]
            return Classification(
                class_id, name, scores, result.synaptic_ops, result.spikes, result.cycles
            )

        return collect

    def _counts(self, recording: EventsOrCounts) -> NDArray:
        reads, steps = self._reads, self.model.time_steps
        if isinstance(recording, str | PathLike):
            return read_counts(Path(recording), reads, steps, self._formats)
        array = np.asarray(recording)
        if array.ndim == 1 and set("xytp") <= set(array.dtype.names or ()):
            events = as_events(array["x"], array["y"], array["p"])
            return reads.counts(events.x, events.y, array["t"], np.asarray(events.on), steps)
        wanted = steps, reads.polarities, reads.height, reads.width
        if array.shape != wanted or array.dtype.kind not in "biuf":
            raise InputError(
                "a recording is a file, an array with the fields x, y, t and p, or counts of shape "
                f"{list(wanted)}, not {array.dtype} {list(array.shape)}"
            )
        is_whole = array.dtype.kind != "f" or ((array == array.round()) & (array < 2**31)).all()
        if not is_whole or array.min() < 0:
            raise InputError("counts of events must be whole numbers, 0 or more")
        return array
