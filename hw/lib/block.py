"""The base of every block whose ports depend on the core's size."""

from typing import TYPE_CHECKING, Any

from amaranth.lib import wiring

from segsnn.hw.limits import Limits


class Block(wiring.Component):
    """A component of a core of the given `limits`, with the given ports."""

    def __init__(self, limits: Limits, **ports: wiring.Member) -> None:
        self.limits = limits
        super().__init__(ports)

    if TYPE_CHECKING:

        def __getattr__(self, port: str) -> Any: ...
