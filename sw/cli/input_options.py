"""The options that say how to read an input."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from segsnn.golden.errors import InputError, Option
from segsnn.sw.cli.device_options import add_device_options
from segsnn.sw.cli.gate_options import EVENTLESS
from segsnn.sw.cli.values import frame_slice, pair
from segsnn.sw.models import DEFAULT_MODEL
from segsnn.sw.readers.options import ENCODINGS, TIME_UNITS

if TYPE_CHECKING:
    from segsnn.golden.model import Model
    from segsnn.sw.readers.event_recording import EventRecording
    from segsnn.sw.readers.recording import Recording
    from segsnn.sw.readers.sources import Source
    from segsnn.sw.readers.stream import Stream

    Input = Recording | EventRecording | Stream


def add_frames_option(parser: argparse.ArgumentParser) -> None:
    parser._negative_number_matcher = re.compile(r"-\d")  # else `--frames -5:` is two options
    parser.add_argument(
        "--frames", type=frame_slice, default=slice(None), metavar="A:B", help="a Python slice"
    )


def add_size_option(add: Callable[..., object]) -> None:
    add("--size", type=pair, metavar="WxH", help="resize the frames to this, at most 640x440")


def add_depth_option(add: Callable[..., object]) -> None:
    add("--bit-depth", type=int, metavar="N", help="of pixels that are stored in 16 bits: 8 to 16")


def add_sequences_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sequences",
        type=lambda text: tuple(name.strip() for name in text.split(",")),
        default=(),
        metavar="A,B,...",
        help="these sequences of DSEC, in place of the official split",
    )


def add_input_options(parser: argparse.ArgumentParser, default_model: str = DEFAULT_MODEL) -> None:
    add_device_options(parser, default_model)
    parser.add_argument(
        "--verify", action="store_true", help="fail on any difference from the golden model"
    )
    add_frames_option(parser)
    add = parser.add_argument_group("input").add_argument
    add_size_option(add)
    add_depth_option(add)
    add("--events", metavar="FILE", help="an event file, or `simulate`; default: the input's own")
    add("--times", type=Path, metavar="FILE", help="each frame's time on the events' clock")
    add("--sensor-size", type=pair, metavar="WxH", help="of the events; default: the file's own")
    add("--time-unit", choices=TIME_UNITS, help="of the events; default: the file's own")
    add("--frame-time-unit", choices=TIME_UNITS, help="of --times; default: us, or s with decimals")
    add("--encoding", choices=ENCODINGS, help="of a .raw file whose header gives none")


def open_input(
    args: argparse.Namespace, path: Path, model: Model, *, fit: bool = True
) -> list[Recording]:
    """With the events that the model and the gate need, and with `fit` at the network's size."""
    from segsnn.sw.event_input import reads_events
    from segsnn.sw.readers.recording import open_recordings

    for_model = reads_events(model)
    recordings = open_recordings(
        path,
        frames=args.frames,
        size=args.size,
        fit=fit,
        events=None if args.gate in EVENTLESS and not for_model else args.events or "own",
        times=args.times,
        bit_depth=args.bit_depth,
        sensor_size=args.sensor_size,
        time_unit=args.time_unit,
        frame_time_unit=args.frame_time_unit,
        encoding=args.encoding,
        polarity=for_model,
    )
    for recording in recordings if for_model else ():
        if not recording.events:
            raise _lacks_events(recording.name, "--events FILE or --events simulate")
        recording.check_polarity()
    return recordings


def open_windows(args: argparse.Namespace, path: Path, model: Model) -> EventRecording:
    from segsnn.sw.event_input import check_needs_no_frames
    from segsnn.sw.readers.event_recording import open_events

    for name in ("events", "times", "frame_time_unit", "bit_depth"):
        if getattr(args, name) is not None:
            raise InputError(f"{Option(name)} goes with frames, and {path} gives events alone")
    check_needs_no_frames(model.input, path)
    return open_events(
        path,
        window=args.window,
        frames=args.frames,
        size=args.size,
        sensor_size=args.sensor_size,
        time_unit=args.time_unit,
        encoding=args.encoding,
    )


def open_stream(args: argparse.Namespace, source: Source, model: Model) -> Stream:
    from segsnn.sw.event_input import reads_events
    from segsnn.sw.readers.stream import Stream

    if args.times or args.events not in (None, "simulate"):
        flag = "--times" if args.times else "--events FILE"
        raise InputError(
            f"{flag} needs frames from a file, and {source.name} is a stream: "
            "save it first, or give --events simulate"
        )
    if reads_events(model) and not args.events:
        raise _lacks_events(source.name, "--events simulate")
    return Stream(
        source,
        frames=args.frames,
        size=args.size,
        simulate_events=reads_events(model) or (bool(args.events) and args.gate not in EVENTLESS),
        live=args.live,
        bit_depth=args.bit_depth,
    )


def _lacks_events(name: str, remedy: str) -> InputError:
    return InputError(f"the model reads events, and none were found for {name}: give {remedy}")
