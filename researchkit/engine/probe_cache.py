"""The output of a probe that may be used again for a while, so that a review's many calls do not each repeat it."""

import contextlib
import hashlib
import json
import time
from pathlib import Path

from researchkit.config import private
from researchkit.config.paths import cache_dir


class ProbeCache:
    def __init__(self, name: str, *, depends_on: object) -> None:
        """Only a digest of `depends_on` is stored, so it may hold a login."""
        self._path: Path = cache_dir() / "probes" / f"{name}.json"
        self._digest = hashlib.sha256(ascii(depends_on).encode()).hexdigest()

    def newer_than(self, seconds: float) -> str | None:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._path.read_bytes())
            age = time.time() - record["at"]
            if record["digest"] == self._digest and 0 <= age < seconds:
                return str(record["output"])
        return None

    def keep(self, output: str) -> None:
        record = {"digest": self._digest, "at": time.time(), "output": output}
        with contextlib.suppress(OSError):  # without a cache it is only slower
            private.make_dir(self._path.parent)
            private.write(self._path, json.dumps(record), durable=False)
