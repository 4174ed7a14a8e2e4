"""Bytes in, lines out, wherever the chunks were cut."""


class Lines:
    """Splits on LF alone: `splitlines` would also cut JSON at a raw U+2028."""

    def __init__(self) -> None:
        self._rest = bytearray()

    @property
    def pending(self) -> int:
        return len(self._rest)

    def feed(self, chunk: bytes) -> list[str]:
        *ended, rest = chunk.split(b"\n")
        lines = []
        for piece in ended:
            self._rest += piece
            lines += self.flush()
        self._rest += rest
        return lines

    def flush(self) -> list[str]:
        line, self._rest = self._rest.decode(errors="replace"), bytearray()
        return [line] if line else []
