"""Makes a command fail at any one of its steps on the disk."""

import errno
import os
import shutil
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

CHANGES = [(os, "replace"), (os, "link"), (os, "unlink"), (os, "mkdir"), (os, "rmdir")]


@contextmanager
def at_each_step(folder, action):
    """Call `action(name)` before and after each call that changes something in `folder`."""
    acting = []

    def act(name):
        acting.append(name)
        try:
            action(name)
        finally:
            acting.pop()

    def watched(function, name):
        def call(path, *others, **options):
            reads = name == "open" and not set(str((*others, options.get("mode"))[0])) & set("wa+")
            if acting or reads or not str(path).startswith(str(folder)):
                return function(path, *others, **options)
            act(name)
            result = function(path, *others, **options)
            if name != "open":
                act(f"after {name}")
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in [*CHANGES, (Path, "open"), (shutil, "copyfile")]:
            patch.setattr(owner, name, watched(getattr(owner, name), name))
        yield


def interrupt_at(step):
    steps = count()

    def action(name):
        if next(steps) == step:
            raise KeyboardInterrupt

    return action


def disk_full_from(step):
    """From then on, files can only be renamed and removed."""
    steps = count()

    def action(name):
        if next(steps) >= step and name in ("open", "copyfile", "link", "mkdir"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return action


def states_of(folder, command):
    """Copies of the folder as a kill at each step of `command()` would leave it."""
    copies = []

    def copy(name):
        if folder.exists():
            copies.append(shutil.copytree(folder, folder.with_name(f"killed{len(copies)}")))

    with at_each_step(folder, copy):
        command()
    return copies
