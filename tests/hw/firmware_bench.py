"""Runs the C of docs/integration.md against the exported Verilog, with nothing of segsnn.

FOLDER has that C as `firmware.so`, and `NAME.bin` with its frames in `NAME.npy`. What the firmware
makes of each goes to `results.json`.
"""

import ctypes
import itertools
import json
import logging
import os
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import RisingEdge, Timer
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

FOLDER = Path(os.environ["FOLDER"])
MOST_LAYERS = 256


class Ports:
    """`axis_send` and `axis_receive`. `unread` is what is left of the last packet."""

    def __init__(self, dut):
        clocking = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        self.source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), **clocking)
        self.sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), **clocking)
        self.sink.set_pause_generator(itertools.cycle([False, False, True]))
        self.unread, self.packets = [], []
        self.send = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32)(self._send)
        self.receive = ctypes.CFUNCTYPE(ctypes.c_uint32)(self._receive)

    def _send(self, words, count):
        resume(self.source.send)(ctypes.string_at(words, 4 * count))

    def _receive(self):
        if not self.unread:
            try:
                packet = resume(self.sink.recv)()
            except BaseException:  # the time is up, and C would ask for ever
                os._exit(1)
            self.packets.append(np.frombuffer(packet.tdata, "<u4").tolist())
            self.unread = list(self.packets[-1])
        return self.unread.pop(0)


def run(firmware, ports, path):
    """None if the firmware refuses the file."""
    file = np.fromfile(path, "<u4")
    if not firmware.load_model(file.ctypes):
        ports.unread = []
        return None
    results = []
    for pixels in np.load(path.with_suffix(".npy")):
        mask = np.full((file[15], file[14]), 255, np.uint8)
        layers = np.zeros((MOST_LAYERS, 2), np.uint64)
        cycles = firmware.segment(file.ctypes, pixels.ctypes, mask.ctypes, layers.ctypes)
        assert not ports.unread
        result = {"mask": mask.tolist(), "layers": layers.tolist(), "cycles": cycles}
        results.append(result | {"reply": ports.packets[-1]})
    return results


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def runs_each_file(dut):
    logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
    dut.aresetn.value = 0
    await Timer(1, "ns")
    ports = Ports(dut)
    Clock(dut.aclk, 8, "ns", impl="gpi").start(start_high=False)
    await RisingEdge(dut.aclk)
    dut.aresetn.value = 1
    firmware = ctypes.CDLL(str(FOLDER / "firmware.so"))
    firmware.attach(ports.send, ports.receive)
    paths = sorted(FOLDER.glob("*.bin"))
    results = {path.stem: await bridge(run)(firmware, ports, path) for path in paths}
    (FOLDER / "results.json").write_text(json.dumps(results))
