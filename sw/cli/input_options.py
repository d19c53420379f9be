"""The options that say how to read an input."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from segsnn.golden.errors import InputError
from segsnn.sw.cli.device_options import add_device_options
from segsnn.sw.cli.gate_options import EVENTLESS
from segsnn.sw.cli.values import frame_slice, pair
from segsnn.sw.readers.options import ENCODINGS, TIME_UNITS

if TYPE_CHECKING:
    from segsnn.sw.readers.recording import Recording
    from segsnn.sw.readers.stream import Stream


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


def add_input_options(parser: argparse.ArgumentParser) -> None:
    add_device_options(parser)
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


def open_input(args: argparse.Namespace, path: Path, *, fit: bool = True) -> list[Recording]:
    """With `fit`, frames come as the network sees them."""
    from segsnn.sw.readers.recording import open_recordings

    events = None if args.gate in EVENTLESS else args.events or "own"
    return open_recordings(
        path,
        frames=args.frames,
        size=args.size,
        fit=fit,
        events=events,
        times=args.times,
        bit_depth=args.bit_depth,
        sensor_size=args.sensor_size,
        time_unit=args.time_unit,
        frame_time_unit=args.frame_time_unit,
        encoding=args.encoding,
    )


def open_stream(args: argparse.Namespace, text: str) -> Stream | None:
    """None if `text` names no stream."""
    from segsnn.sw.readers.sources import find_source
    from segsnn.sw.readers.stream import Stream

    if not (source := find_source(text)):
        if args.live:
            raise InputError(f"--live needs a stream, and {text} is none")
        return None
    if args.times or args.events not in (None, "simulate"):
        flag = "--times" if args.times else "--events FILE"
        raise InputError(
            f"{flag} needs frames from a file, and {source.name} is a stream: "
            "save it first, or give --events simulate"
        )
    return Stream(
        source,
        frames=args.frames,
        size=args.size,
        simulate_events=bool(args.events) and args.gate not in EVENTLESS,
        live=args.live,
        bit_depth=args.bit_depth,
    )
