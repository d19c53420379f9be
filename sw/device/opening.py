"""The `Device` that a `Segmenter`'s or a `Classifier`'s arguments stand for."""

from collections.abc import Callable

from segsnn.golden.errors import wrong_argument
from segsnn.golden.model import Model
from segsnn.sw.device.interface import Device
from segsnn.sw.device.pipe import Pipe
from segsnn.sw.device.reference import VerifiedDevice


def open_device(device: Pipe | Callable[[Model], Device], model: Model, *, verify: bool) -> Device:
    """`device` is a pipe to the gateware, or a function from the model to a `Device`."""
    if callable(device):
        opened = device(model)
    elif not hasattr(device, "exchange"):
        wanted = "left out for the golden model, or a pipe such as SimulatedPipe() or connect(url)"
        raise wrong_argument("device", wanted, device)
    else:
        from segsnn.sw.device.driver import Driver  # which brings Amaranth

        opened = Driver(device, model)
    return VerifiedDevice(opened, model) if verify else opened
