"""`segsnn import-nir`: make a model from a network that was trained elsewhere."""

from __future__ import annotations

import argparse
import sys
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segsnn.golden.text import printable
from segsnn.sw.cli import Subparsers, input_options, values
from segsnn.sw.cli.tables import table
from segsnn.sw.nir.settings import FRAMEWORKS, MIN_AGREEMENT, READOUTS, RESETS, Original

if TYPE_CHECKING:
    from segsnn.sw.nir.importer import Imported


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser("import-nir", help="quantise a network from a NIR file")
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="a convolutional spiking network")
    add("--out", type=Path, required=True, metavar="MODEL", help="a new file")
    add(
        "--images",
        type=Path,
        required=True,
        metavar="INPUT",
        help="typical input, as for `run`; up to 32 frames are used, half of them to check",
    )
    input_options.add_size_option(add)
    input_options.add_depth_option(add)
    add("--masks", type=Path, metavar="DIR", help="the network's own NAME.png for each frame")
    add(
        "--min-agreement",
        type=float,
        default=MIN_AGREEMENT,
        metavar="PERCENT",
        help=f"write nothing if fewer pixels keep their class; default: {MIN_AGREEMENT:g}",
    )
    add = parser.add_argument_group(
        "what NIR does not record", "Each is asked for if it matters. None is guessed."
    ).add_argument
    add("--classes", type=Path, metavar="FILE", help="a name on each line, in the order of the ids")
    add("--time-steps", type=int, metavar="T", help="for which it sees each image: 1 to 4")
    add("--mean", type=values.numbers, metavar="R,G,B", help="it reads (pixel / 255 - mean) / std")
    add(
        "--std", type=values.numbers, metavar="R,G,B", help="one number or three; 1/255 is a number"
    )
    add("--framework", choices=FRAMEWORKS, help="what wrote the file, which sets how it steps")
    add("--dt", type=float, help="the time step, in the units of tau; default: the framework's")
    add("--reset", choices=RESETS, help="what a spike does to the voltage")
    add("--readout", choices=READOUTS, help="of the last neurons: spike counts or last voltage")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> dict[str, Any]:
    from segsnn.golden.model_file import save_model
    from segsnn.sw.datasets.layouts import read_classes
    from segsnn.sw.nir.files import check_new
    from segsnn.sw.nir.importer import MAX_IMAGES, DisagreementError, import_nir
    from segsnn.sw.readers.recording import open_recordings

    check_new(args.out)
    given = {each.name: getattr(args, each.name) for each in fields(Original)}
    given["classes"] = args.classes and read_classes(args.classes)
    original = Original(**given)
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
    try:
        imported = import_nir(
            args.file,
            images,
            original,
            masks=masks if args.masks else None,
            min_agreement=args.min_agreement,
        )
    except DisagreementError as error:
        print(_describe(error.imported), file=sys.stderr)
        raise
    check_new(args.out)
    args.out.parent.mkdir(parents=True, exist_ok=True)
    save_model(imported.model, args.out)
    print(f"{_describe(imported)}\nthe model is in {args.out}")
    return {
        "out": str(args.out),
        "original": asdict(imported.original),
        "agreement": asdict(imported.agreement),
        "rounded": imported.rounded,
        "notes": imported.notes,
        "widest_region": imported.widest_region,
    }


def _read_mask(path: Path) -> Any:
    import numpy as np
    from PIL import Image

    from segsnn.sw.readers.files import reading
    from segsnn.sw.readers.footage import check_pixel_count

    with reading(path, "a mask"), Image.open(path) as image:
        check_pixel_count(path, *image.size)
        return np.asarray(image)


def _describe(imported: Imported) -> str:
    from segsnn.sw.nir.importer import describe_original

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
        f"read as {describe_original(imported.original)}, with at most one spike a step",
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
