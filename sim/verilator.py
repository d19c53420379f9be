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
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from amaranth import Const, Value
from amaranth.lib import wiring
from numpy.typing import NDArray

from segsnn.boards.cache import cached
from segsnn.hw.lib.parts import Simulated
from segsnn.hw.lib.verilog import convert

OLDEST_VERSION = "5.036"  # what cocotb needs
_PACKAGES = (f"verilator>={OLDEST_VERSION}", "zlib", "lz4-c")  # the last two compress waveforms
_SHARED_LIBRARY = ("-CFLAGS", "-fPIC -fvisibility=hidden", "-LDFLAGS", "-shared")
# A cycle runs more code than a CPU's first cache holds, so its time follows the code's size.
SMALLEST_CODE = "-Os"
_FLAGS = (
    *("--cc", "--exe", "--top-module", "top", "--prefix", "Vtop", "-o", "simulator"),
    *("-O3", "--x-assign", "fast", "--x-initial", "fast", "--no-timing", "--no-assert-case"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "--compiler-include", "../signed.h"),
    # At -Os, g++ takes many minutes over the accelerator as one function, and seconds over pieces.
    *("--output-split", "40000", "--output-split-cfuncs", "2000"),
)


@dataclass(frozen=True)
class _Verilator:
    version: str
    path: str  # the PATH on which it and its compiler are found
    flags: tuple[str, ...]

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
            _PACKAGES,
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, target_prefix=prefix, show_progress=False)

    print(f"Installing Verilator from conda-forge into {prefix} (250 MB)", file=sys.stderr)
    try:
        with ThreadPoolExecutor(1) as pool:  # a notebook's thread already runs an event loop
            pool.submit(asyncio.run, install()).result()
    except Exception as error:  # rattler's errors share no base class
        raise RuntimeError(
            f"could not install Verilator from conda-forge: {error}\n"
            f"Check the network, or put Verilator {OLDEST_VERSION} or newer on PATH."
        ) from error


def _conda_flags(prefix: Path) -> tuple[str, ...]:
    # Its compiler's C++ library is newer than the one that this process may have loaded.
    static = ("-LDFLAGS", "-static-libstdc++ -Wl,--exclude-libs,ALL")
    return (
        "-CFLAGS",
        f"-isystem {prefix / 'include'}",
        *(static if sys.platform == "linux" else ()),
    )


@functools.cache
def _find() -> _Verilator:
    path = os.environ.get("PATH", os.defpath)
    if program := shutil.which("verilator"):
        version = subprocess.check_output(["verilator", "--version"], text=True).split()[1]
        if float(version) >= float(OLDEST_VERSION):
            prefix = Path(program).parents[1]
            from_conda = (prefix / "conda-meta").is_dir()
            return _Verilator(version, path, _conda_flags(prefix) if from_conda else ())
    prefix = cached("verilator", [_PACKAGES, platform.machine()], _install)
    (record,) = prefix.glob("conda-meta/verilator-*.json")
    return _Verilator(record.stem, f"{prefix / 'bin'}{os.pathsep}{path}", _conda_flags(prefix))


def to_verilog(component: wiring.Component) -> str:
    """Module `top`, whose ports are the members' paths joined by `_`, and `clk` and `rst`.

    It has the gateware's own checks, each of which fails the simulation.
    """
    ports = [
        ("_".join(map(str, path)), Value.cast(value), None)
        for path, _, value in component.signature.flatten(component)
        if not isinstance(value, Const)  # as is the `ready` of a stream that is always ready
    ]
    return convert(component, platform=Simulated(), ports=ports)


def own_files(*names: str) -> dict[str, str]:
    """The text of files in this folder, by name."""
    return {name: Path(__file__).with_name(name).read_text() for name in names}


def compile_simulator(sources: Mapping[str, str], flags: Sequence[str], optimisation: str) -> Path:
    """Build module `top` and a C++ harness, given as text by file name, into one binary."""
    verilator = _find()
    flags = [*_FLAGS, *verilator.flags, *flags]
    sources = {**sources, **own_files("signed.h")}

    def build(folder: Path) -> None:
        print("Compiling the gateware with Verilator; later runs reuse it", file=sys.stderr)
        for name, text in sources.items():
            (folder / name).write_text(text)
        compiled = (name for name in sources if not name.endswith(".h"))
        verilator.run(folder, "verilator", *flags, "-Mdir", "objects", *compiled)
        objects = folder / "objects"
        make = ("make", "-f", "Vtop.mk", f"-j{os.cpu_count()}", f"OPT_FAST={optimisation}")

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

    key = [verilator.version, flags, optimisation, sources]
    return cached("simulator", key, build) / "simulator"


class Simulation:
    """One instance of Verilog compiled with a harness from this folder, as a shared library."""

    def __init__(
        self,
        verilog: Mapping[str, str],
        harness: str,
        flags: Sequence[str] = (),
        optimisation: str = SMALLEST_CODE,
    ) -> None:
        sources = {**verilog, **own_files(harness, "harness.h")}
        binary = compile_simulator(sources, [*_SHARED_LIBRARY, *flags], optimisation)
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
        result = int(getattr(self._library, function)(self._instance, *converted))
        if self._library.take_failure(self._instance):
            raise RuntimeError("the simulated gateware failed a check of its own, as printed above")
        return result

    def close(self) -> None:
        self._destroy()
