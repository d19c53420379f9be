"""`segsnn import-nir`: make a model from a network that was trained elsewhere."""

from __future__ import annotations

import argparse
import sys
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.golden.errors import InputError
from segsnn.golden.text import printable
from segsnn.hw.limits import CORES, DEFAULT_CORE
from segsnn.sw.cli import Subparsers, input_options, values
from segsnn.sw.cli.tables import table
from segsnn.sw.nir.choices import (
    EVENT_INPUTS,
    FRAMEWORKS,
    MIN_AGREEMENT,
    READOUTS,
    RESETS,
    SPIKES,
)

if TYPE_CHECKING:
    from segsnn.sw.nir.classifier_import import ImportedClassifier
    from segsnn.sw.nir.importer import Imported
    from segsnn.sw.nir.settings import Original


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("import-nir", help="quantise a network from a NIR file")
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a feed-forward spiking network")
    add("--out", type=Path, required=True, metavar="MODEL", help="a new file")
    add_input = parser.add_mutually_exclusive_group(required=True).add_argument
    add_input(
        "--samples",
        type=Path,
        metavar="DIR",
        help="for a classifier of events: typical recordings in Train/CLASS/ or CLASS/; "
        "up to 256 are used, half of them to check",
    )
    add_input(
        "--images",
        type=Path,
        metavar="INPUT",
        help="for a segmenter: typical input, as for `run`; up to 32 frames are used, likewise",
    )
    add(
        "--core",
        choices=CORES,
        default=DEFAULT_CORE,
        help=f"the core that the model must fit; default: {DEFAULT_CORE}",
    )
    input_options.add_size_option(add)
    input_options.add_depth_option(add)
    add("--masks", type=Path, metavar="DIR", help="the network's own NAME.png for each frame")
    add(
        "--min-agreement",
        type=float,
        default=MIN_AGREEMENT,
        metavar="PERCENT",
        help=f"write nothing if less of the input keeps its class; default: {MIN_AGREEMENT:g}",
    )
    add = parser.add_argument_group(
        "what NIR does not record", "Each is asked for if it matters, unless it has a default."
    ).add_argument
    add(
        "--classes",
        type=Path,
        metavar="FILE",
        help="a name on each line, in the order of the ids; default: the samples' folders",
    )
    add("--time-steps", type=int, metavar="T", help="1 to 4 for an image, 1 to 64 for a recording")
    add("--mean", type=values.numbers, metavar="R,G,B", help="it reads (pixel / 255 - mean) / std")
    add(
        "--std", type=values.numbers, metavar="R,G,B", help="one number or three; 1/255 is a number"
    )
    add("--framework", choices=FRAMEWORKS, help="what wrote the file, which sets how it steps")
    add("--dt", type=float, help="the time step, in the units of tau; default: the framework's")
    add("--reset", choices=RESETS, help="what a spike does to the voltage")
    add(
        "--readout",
        choices=READOUTS,
        help="of the last neurons: spike counts, last voltage or mean voltage; "
        "a classifier's default is spikes, or mean for an LI",
    )
    add(
        "--spikes",
        choices=SPIKES,
        help="of a classifier's neuron in a step; default: whichever suits the samples",
    )
    add(
        "--event-input",
        choices=EVENT_INPUTS,
        help="of a classifier: a pixel's events in a step; default: likewise",
    )
    add(
        "--step-us",
        type=int,
        metavar="N",
        help="a classifier's step in microseconds; default: a recording's length over the steps",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.golden.model_file import save_model
    from segsnn.sw.datasets.layouts import read_classes
    from segsnn.sw.nir.files import check_new
    from segsnn.sw.nir.settings import DisagreementError, Original, describe_original

    check_new(args.out)
    given = {each.name: getattr(args, each.name) for each in fields(Original)}
    given["classes"] = args.classes and read_classes(args.classes)

    def describe(imported: Any) -> str:
        details = (_describe_classifier if args.samples else _describe_segmenter)(imported)
        return f"read as {describe_original(imported.original)}\n{details}"

    try:
        imported = (_classifier if args.samples else _segmenter)(args, Original(**given))
    except DisagreementError as error:
        print(describe(error.imported), file=sys.stderr)
        raise
    check_new(args.out)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    save_model(imported.model, args.out)
    print(f"{describe(imported)}\nthe model is in {args.out}")
    report = {name: value for name, value in vars(imported).items() if name != "model"}
    nested = {"original": asdict(imported.original), "agreement": asdict(imported.agreement)}
    return {"out": str(args.out), **report, **nested}


def _classifier(args: argparse.Namespace, original: Original) -> ImportedClassifier:
    from segsnn.sw.nir.classifier_import import import_classifier

    if args.masks or args.size or args.bit_depth:
        raise InputError("--masks, --size and --bit-depth go with --images, not with --samples")
    return import_classifier(
        args.file, args.samples, original, limits=CORES[args.core], min_agreement=args.min_agreement
    )


def _segmenter(args: argparse.Namespace, original: Original) -> Imported:
    from segsnn.sw.classifying.recordings import holds_nmnist
    from segsnn.sw.nir.importer import MAX_IMAGES, import_nir
    from segsnn.sw.readers.recording import open_recordings

    if holds_nmnist(args.images):
        raise InputError(f"--images: {args.images} holds N-MNIST recordings: give it as --samples")
    recordings = open_recordings(
        args.images, size=args.size, bit_depth=args.bit_depth, events=None, fit=True
    )
    step = -(-sum(map(len, recordings)) // MAX_IMAGES)
    recordings = [replace(each, indices=each.indices[::step]) for each in recordings]
    images = (frame.pixels for recording in recordings for frame in recording)
    masks = (
        _read_mask(args.masks / (each.name if len(recordings) > 1 else "") / f"{name}.png")
        for each in recordings
        for name in each.names
    )
    return import_nir(
        args.file,
        images,
        original,
        masks=masks if args.masks else None,
        limits=CORES[args.core],
        min_agreement=args.min_agreement,
    )


def _read_mask(path: Path) -> Any:
    import numpy as np
    from PIL import Image

    from segsnn.sw.readers.files import reading
    from segsnn.sw.readers.footage import check_pixel_count

    with reading(path, "a mask"), Image.open(path) as image:
        check_pixel_count(path, *image.size)
        return np.asarray(image)


def _describe_classifier(imported: ImportedClassifier) -> str:
    agreement = imported.agreement
    lines = [
        f"on the core: {imported.model.summary}",
        *(f"note: {printable(note)}" for note in imported.notes),
        f"{agreement.same_class:.2f}% of {agreement.recordings} recordings agree with the graph",
        f"by their folders, the graph gets {agreement.graph_accuracy:.2f}% right, "
        f"and the model {agreement.accuracy:.2f}%",
    ]
    return "\n".join(lines)


def _describe_segmenter(imported: Imported) -> str:
    agreement = imported.agreement
    layers = [
        (
            name,
            "rounded" if name in imported.rounded else "exact",
            layer.original,
            layer.imported,
            f"{layer.shared:.1f}%",
        )
        for name, layer in agreement.layers.items()
    ]
    classes = [
        (name, "absent" if share is None else f"{share:.1f}%")
        for name, share in agreement.classes.items()
    ]
    lines = [
        *table(("layer", "weights", "spikes in NIR", "on the core", "shared"), layers),
        *table(("class", "pixels kept"), classes),
        *(f"note: {printable(note)}" for note in imported.notes),
        f"{agreement.pixels:.2f}% of pixels agree with the NIR graph, on {agreement.images} images",
        "an exporter can drop a sum or a setting unseen: --masks checks against the network itself"
        if agreement.given_masks is None
        else f"{agreement.given_masks:.2f}% agree with the network's own masks",
        f"the core takes regions up to {imported.widest_region} pixels wide",
    ]
    return "\n".join(lines)
