"""The tools as one member has them: what it is told about them, and one call from its arguments to its reply."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from researchkit.config import log
from researchkit.config.vendors import data, signature
from researchkit.door import arguments, finding, history, reading, searching
from researchkit.door.reading import Image
from researchkit.door.record import Record
from researchkit.door.view import View
from researchkit.errors import ResearchKitError
from researchkit.project.tree import OffLimits
from researchkit.text.escaping import well_formed
from researchkit.text.wording import one_line

Json = dict[str, Any]


class ToolUse(NamedTuple):
    verb: str
    target: str


class Tools:
    def __init__(self, view: View, names: Sequence[str], record: Record, *, sees_images: bool) -> None:
        self._view = view
        self._names = names
        self._record = record
        self._sees_images = sees_images

    def listed(self) -> list[Json]:
        return [_listed(name) for name in self._names]

    def warm_up(self) -> None:
        """Do what the first call and the check of the answer would wait for, while the model is still thinking."""

        if self._view.has_project:
            self._view.tree.secrets.aliases()
            self._view.tree.names  # noqa: B018
            self._view.tree.absent  # noqa: B018

    def activity(self, name: str, given: Json) -> ToolUse:
        verb = data("tools")[name]["verb"] if name in self._names else "refused"
        texts = (value for value in given.values() if isinstance(value, str) and value)
        first_text = next(texts, "")
        target = str(given.get("pattern") or given.get("revision") or first_text)
        if self._view.has_project and target.startswith("/"):
            target = self._view.tree.shown(target)
        return ToolUse(verb, well_formed(target))

    def call(self, name: str, given: Json) -> Json:
        """Blocks. It never raises: whatever goes wrong costs only this call."""

        if name not in self._names:
            return _failed(f"There is no tool {name}. You have {', '.join(self._names)}.")
        try:
            reply = _run(name, given, self._view, self._record, sees_images=self._sees_images)
        except ValidationError as error:
            problem = error.errors()[0]
            argument = ".".join(map(str, problem["loc"]))
            return _failed(f"{argument}: {problem['msg']}. Call {signature(name)}.")
        except OffLimits as error:
            return _failed(f"Cannot {name} that: {error}.")
        except ResearchKitError as error:
            return _failed(f"Cannot {name} that: {error.message}")
        except Exception as error:
            log.debug("the tool %s failed: %r", name, error)
            reason = error.strerror if isinstance(error, OSError) else type(error).__name__
            return _failed(f"Cannot {name} that: {reason}.")
        if isinstance(reply, str):
            return {"content": [text_part(reply)], "isError": False}
        image = {"type": "image", "mimeType": reply.media_type, "data": reply.data}
        caption = text_part("That file is an image.")  # some CLIs send the image apart, and an empty result is refused
        return {"content": [image, caption], "isError": False}


def text_part(text: str) -> Json:
    return {"type": "text", "text": well_formed(text)}


def _failed(message: str) -> Json:
    return {"content": [text_part(one_line(message, 2000))], "isError": True}


def _listed(name: str) -> Json:
    """Nothing is `required` in the schema: some CLIs would then refuse a call that uses another vendor's spelling."""
    tool = data("tools")[name]
    properties = {key: {"type": kind, "description": text} for key, (kind, text) in tool["parameters"].items()}
    return {
        "name": name,
        "description": tool["description"],
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }


def _run(name: str, given: dict[str, Any], view: View, record: Record, *, sees_images: bool) -> str | Image:
    match name:
        case "read":
            return reading.read(view, record, arguments.Read.model_validate(given), sees_images=sees_images)
        case "glob":
            return finding.glob(view, arguments.Glob.model_validate(given))
        case "grep":
            return searching.grep(view, record, arguments.Grep.model_validate(given))
        case "log":
            return history.log(view, arguments.Log.model_validate(given))
        case "blame":
            return history.blame(view, record, arguments.Blame.model_validate(given))
        case _:
            return history.show(view, record, arguments.Show.model_validate(given))
