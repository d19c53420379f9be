"""All that keeps a graph off the core, gathered so that one refusal names it all."""

from collections.abc import Iterator
from contextlib import contextmanager

from segsnn.golden.errors import InputError, Option, command_line_message


class Obstacles:
    def __init__(self) -> None:
        self._nodes: dict[str, list[str]] = {}  # by cause

    def __bool__(self) -> bool:
        return bool(self._nodes)

    def add(self, cause: str, node: str | None = None) -> None:
        nodes = self._nodes.setdefault(cause, [])
        if node and node not in nodes:
            nodes.append(node)

    @contextmanager
    def noting(self, node: str | None = None) -> Iterator[None]:
        """Go on after what the block raises about the file."""
        try:
            yield
        except InputError as error:
            # Both wordings are kept: with arguments for Python, and with flags for the command.
            self.add(str(Option(str(error), flag=command_line_message(error))), node)
        except (ValueError, TypeError, OverflowError) as error:
            self.add(f"it is malformed: {error!r}", node)

    def refusal(self) -> InputError:
        lines = [
            f"node{'s' * (len(nodes) > 1)} {', '.join(nodes)}: {cause}" if nodes else cause
            for cause, nodes in self._nodes.items()
        ]
        heading = [f"there are {len(lines)} obstacles:"] if len(lines) > 1 else []
        return InputError("\n  ".join(heading + lines))

    def refuse_any(self) -> None:
        if self:
            raise self.refusal()
