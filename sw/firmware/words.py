"""The words of `segsnn compile`, as docs/integration.md lays them out.

They start with a description for the firmware to read. It is a `LOAD` of a table that no core has,
so that the file can be sent whole.
"""

import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from segsnn.golden.errors import InputError, Option
from segsnn.golden.inputs import SpikeInput
from segsnn.golden.model import INPUT, Model
from segsnn.hw.limits import MIN_SIDE
from segsnn.hw.program import PixelForm
from segsnn.hw.protocol import Header, Opcode, identity
from segsnn.sw.compiler import CLASSIFIER_REGION, Program
from segsnn.sw.device import PixelFormat
from segsnn.sw.device.commands import field_place, header
from segsnn.sw.device.driver import form_of, pixel_words
from segsnn.sw.device.pixel_forms import encode
from segsnn.sw.frames import Size

MAGIC = b"SNN1"  # the digit is the version of the description's layout
_CHECKED_FROM = 12  # bytes: the `LOAD` header, the magic and the CRC come before


def compiled_words(
    model: Model, program: Program, size: Size, pixels: PixelFormat, scores: bool
) -> bytes:
    """`program` is the model's. Raises `InputError` unless it runs on frames of this size.

    A classifier's input has a size and a form of its own.
    """
    spiking = model.input if isinstance(model.input, SpikeInput) else None
    if spiking:
        size, form = CLASSIFIER_REGION, PixelForm.SPIKES
    else:
        form = form_of(encode(np.zeros((MIN_SIDE, MIN_SIDE, 3), np.uint8), pixels))
    try:
        commands = program.weight_commands() + program.region_commands(*size, form, scores)
    except InputError as error:
        raise InputError(
            f"{Option('size', size)}: {error}. This core runs this model on frames up to "
            f"{program.widest_region} pixels wide"
        ) from None
    if spiking:
        frame = program.spike_words(np.zeros((model.time_steps, *spiking.shape), np.uint8))
    else:
        frame = pixel_words(encode(np.zeros((*size[::-1], 3), np.uint8), pixels))
    names = [*(layer.name for layer in model.layers), INPUT]
    tasks = [
        (names.index(task.layer.name), task.channels.stop - task.channels.start)
        for task in program.tasks
    ]
    facts = (
        _words([*identity(program.limits), *size, form])
        + header(Opcode.SEGMENT, frame.size)
        + _words([len(model.classes), len(tasks)])
        + b"".join(map(_words, tasks))
    )
    described = _CHECKED_FROM // 4 + 1 + len(facts) // 4  # words, of which one is the length
    checked = _words([described + len(commands) // 4]) + facts + commands
    return _ignored_load(described - 1) + MAGIC + _words([zlib.crc32(checked)]) + checked


def holds_compiled_words(path: Path) -> bool:
    """Whether this is such a file, with nothing changed or added."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(_CHECKED_FROM)
        return start[4:8] == MAGIC and start[8:] == _words([zlib.crc32(file.read())])


def _ignored_load(count: int) -> bytes:
    offset, unused_target = field_place(Header, "target")
    load = int.from_bytes(header(Opcode.LOAD, count), "little")
    return _words([load | unused_target << offset])


def _words(values: Iterable[int]) -> bytes:
    return np.fromiter(values, "<u4").tobytes()
