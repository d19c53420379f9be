"""Find or install Verilator, and compile Verilog with it once for each content."""

import asyncio
import ctypes
import functools
import os
import platform
import shutil
import subprocess
import sys
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from amaranth import Const, Value
from amaranth.back import verilog
from amaranth.lib import wiring
from numpy.typing import NDArray

from segsnn.boards.cache import cached

OLDEST_VERSION = "5.036"  # what cocotb needs
_SHARED_LIBRARY = ("-CFLAGS", "-fPIC -fvisibility=hidden", "-LDFLAGS", "-shared")
_OPTIMISATION = "OPT_FAST=-O1"
_FLAGS = (
    *("--cc", "--exe", "--top-module", "top", "--prefix", "Vtop", "-o", "simulator"),
    *("-O3", "--x-assign", "fast", "--x-initial", "fast", "--no-timing", "--no-assert"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--output-split", "0"),
)


@dataclass(frozen=True)
class _Verilator:
    version: str
    path: str  # the PATH on which it and its compiler are found
    flags: tuple[str, ...] = ()

    def run(self, folder: Path, *command: str) -> None:
        environment = {**os.environ, "PATH": self.path}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed in {folder}:\n{done.stderr[-2000:]}")


def _install(prefix: Path) -> None:
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"verilator>={OLDEST_VERSION}"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target_prefix=prefix, show_progress=False)

    print(f"Installing Verilator from conda-forge into {prefix} (250 MB)", file=sys.stderr)
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class
        raise RuntimeError(
            f"could not install Verilator from conda-forge: {error}\n"
            f"Check the network, or put Verilator {OLDEST_VERSION} or newer on PATH."
        ) from error


@functools.cache
def _find() -> _Verilator:
    path = os.environ.get("PATH", os.defpath)
    if shutil.which("verilator"):
        version = subprocess.check_output(["verilator", "--version"], text=True).split()[1]
        if float(version) >= float(OLDEST_VERSION):
            return _Verilator(version, path)
    prefix = cached("verilator", [OLDEST_VERSION, platform.machine()], _install)
    (record,) = prefix.glob("conda-meta/verilator-*.json")
    # Its compiler's C++ library is newer than the one that this process may have loaded.
    static = ("-LDFLAGS", "-static-libstdc++ -Wl,--exclude-libs,ALL")
    flags = static if sys.platform == "linux" else ()
    return _Verilator(record.stem, f"{prefix / 'bin'}{os.pathsep}{path}", flags)


def to_verilog(component: wiring.Component) -> str:
    """Module `top`, whose ports are the members' paths joined by `_`, and `clk` and `rst`."""
    ports = [
        ("_".join(map(str, path)), Value.cast(value), None)
        for path, _, value in component.signature.flatten(component)
        if not isinstance(value, Const)  # as is the `ready` of a stream that is always ready
    ]
    return str(verilog.convert(component, ports=ports, emit_src=False, strip_internal_attrs=True))


def compile_simulator(sources: Mapping[str, str], flags: Sequence[str]) -> Path:
    """Build module `top` and a C++ harness, given as text by file name, into one binary."""
    verilator = _find()
    flags = [*_FLAGS, *verilator.flags, *flags]

    def build(folder: Path) -> None:
        print("Compiling the gateware with Verilator; later runs reuse it", file=sys.stderr)
        for name, text in sources.items():
            (folder / name).write_text(text)
        compiled = (name for name in sources if not name.endswith(".h"))
        verilator.run(folder, "verilator", *flags, "-Mdir", "objects", *compiled)
        objects = folder / "objects"
        make = ("make", "-f", "Vtop.mk", f"-j{os.cpu_count()}", _OPTIMISATION)

        # Verilator's own runtime takes longer to compile than a small design, so share it.
        def keep_runtime(runtime: Path) -> None:
            verilator.run(objects, *make)
            for file in objects.glob("verilated*.o"):
                shutil.move(file, runtime)

        for file in cached("runtime", [verilator.version, flags], keep_runtime).glob("*.o"):
            shutil.copy(file, objects)
        verilator.run(objects, *make)
        shutil.move(objects / "simulator", folder)
        shutil.rmtree(objects)

    return (
        cached("simulator", [verilator.version, flags, _OPTIMISATION, sources], build) / "simulator"
    )


class Simulation:
    """One instance of Verilog compiled with a harness from this folder, as a shared library."""

    def __init__(self, verilog: Mapping[str, str], harness: str, flags: Sequence[str] = ()) -> None:
        files = {
            name: Path(__file__).with_name(name).read_text() for name in (harness, "harness.h")
        }
        binary = compile_simulator({**verilog, **files}, [*_SHARED_LIBRARY, *flags])
        self._library = ctypes.CDLL(str(binary))
        self._library.create.restype = ctypes.c_void_p
        self._instance = ctypes.c_void_p(self._library.create())
        self._destroy = weakref.finalize(self, self._library.destroy, self._instance)
        self._destroy.atexit = False  # a daemon thread may still be inside it

    def call(self, function: str, *arguments: NDArray | int) -> int:
        """Arrays go as pointers and numbers as 64 bits. Other threads run meanwhile."""
        if not self._destroy.alive:
            raise RuntimeError("the simulator is closed")
        converted = (
            ctypes.c_int64(value) if isinstance(value, int) else value.ctypes for value in arguments
        )
        return int(getattr(self._library, function)(self._instance, *converted))

    def close(self) -> None:
        self._destroy()
