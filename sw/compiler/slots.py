"""Which words of a column each of an engine's three scanners reads."""

from collections.abc import Sequence
from typing import TypeVar

from segsnn.hw.limits import KERNEL

Slot = TypeVar("Slot")


def deal_slots(kernel: int, slots: Sequence[Slot]) -> list[Sequence[Slot]]:
    """Each scanner's share of `slots`, which come by source and then by group of channels.

    Under a 3x3 kernel a scanner has a row to itself, and reads every slot of it. Under a 1x1
    kernel all three are on one row, and take its slots in turn. A slot may be anything that
    stands for one: its place in a ring, or a tensor of its spike counts.
    """
    return [slots if kernel == KERNEL else slots[scanner::KERNEL] for scanner in range(KERNEL)]
