"""What the engine gives a harness, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from researchkit.config.members import Member
from researchkit.errors import Kind, ResearchKitError
from researchkit.harnesses.reader import Reader

Access = Literal["nothing", "project", "web"]
Tool = Literal["read", "glob", "grep"]
READ_TOOLS: tuple[Tool, ...] = ("read", "glob", "grep")
HISTORY_TOOLS = ("log", "blame", "show")
SERVER = "project"  # the name under which a CLI knows our tools

# Invisible. Put inside a sequence that a CLI would expand, where escaping is the only way to stop it.
JOINER = "\u2060"


class Host(NamedTuple):
    """The user's machine, as far as a harness asked to see it."""

    env: Mapping[str, str]
    home: Path
    files: Mapping[str, str] = {}  # the content of each of `settings_files` that exists
    probes: Mapping[str, str] = {}  # the output of each probe
    prefer_key: bool = False
    rejected: Sequence[str] = ()  # what the CLI has turned out not to accept: see `events.Rejected`

    def folder(self, variable: str, default: str) -> Path:
        return self.home / (self.env.get(variable) or default)


class Picture(NamedTuple):
    path: Path
    media_type: str
    data: str  # base64


class Request(NamedTuple):
    prompt: str
    cwd: Path  # private and empty. No CLI starts in the project.
    state: Path  # private; lasts as long as the seat
    scratch: Path  # private; lasts for this launch
    cache: Path  # shared by all launches of this harness
    new_id: str  # for a CLI that lets the caller name a session
    resume: str | None = None
    persist: bool = True
    model: str | None = None
    effort: str | None = None
    system: str = ""
    replace_system: bool = False
    web: bool = False
    tools: Sequence[str] = ()  # those that `door` serves
    door: Sequence[str] = ()  # the command of the MCP server through which it reads
    pictures: Sequence[Picture] = ()  # only for a harness that `takes_pictures`
    skills: Sequence[str] = ()  # the names found in `skill_dirs`
    max_turns: int | None = None
    budget_usd: float | None = None


@dataclass
class Launch:
    args: list[str]
    env: dict[str, str]
    reader: Reader
    stdin: str = ""
    files: dict[Path, str] = field(default_factory=dict)  # owner-only; removed afterwards
    links: dict[Path, Path] = field(default_factory=dict)  # made where the target exists; removed afterwards
    needs: list[Path] = field(default_factory=list)  # the user's own files and folders that the CLI must write
    reads: list[Path] = field(default_factory=list)  # what it must be able to read, even inside the project
    # Gives it a HOME that has all of the user's but these, so that shims and key helpers still work.
    home_without: Sequence[str] | None = None
    stdout_to_file: bool = False
    session_file: str | None = None  # a glob under `state`: without a match, the session to resume is gone
    journal: str | None = None  # a glob under `state`: a file in which it notes what its stream leaves out
    receipt: Path | None = None  # the CLI creates this if, and only if, it got the prompt
    model_names: Sequence[str] = ()  # what else the user's own settings call the model
    renames_models: bool = False  # it is the user's own server, so another name need not be another model
    notes: list[str] = field(default_factory=list)


class Probe(NamedTuple):
    """A run of the CLI that spends no tokens."""

    args: Sequence[str]
    env: Mapping[str, str]
    stdin: str = ""
    keep_for: float = 0  # seconds for which its output may be used again, while the user's set-up stays the same


class Account(NamedTuple):
    billing: str | None  # None when there is no login
    models: Mapping[str, Sequence[str] | None] | None = None  # each known model's efforts; None where it does not say
    notes: Sequence[str] = ()


class Caller(NamedTuple):
    """The session of this CLI that has run researchkit as a command."""

    session_id: str
    effort: str
    folder: Path
    transcript: str  # a glob under `folder`
    model_in: Callable[[bytes], str | None]  # the model that wrote a line of it, if the main thread's did


class Copy(NamedTuple):
    """What a CLI keeps of one conversation, outside the seat's private folder."""

    folder: Path
    globs: Sequence[str]
    delete_args: Sequence[str] = ()  # its own command, where it keeps more than those files


class CannotSearch(ResearchKitError):
    """This member has no web search. That is a limit of its vendor and no fault, so it is skipped."""

    def __init__(self, reason: str, hint: str = "Ask it with `researchkit council` instead.") -> None:
        super().__init__(reason, hint, kind=Kind.VENDOR)


class Harness(ABC):
    name: str
    variables: ClassVar[Sequence[str]]  # those that hold its login and endpoint
    grace: ClassVar[float] = 1.0  # seconds to save its session after the answer; keep it within a second
    helper_module: ClassVar[str | None] = None  # its program is `main()` of this module of ours, and no CLI
    caps_turns: ClassVar[bool] = True  # by itself. Otherwise it is stopped when it reaches `max_turns`.
    caps_budget: ClassVar[bool] = False
    may_bill_extra: ClassVar[bool] = False  # `billing_warning` can have something to say
    takes_pictures: ClassVar[bool] = False  # with the prompt. Others can open one with our `read`.
    caller_variables: ClassVar[str] = ""  # those that `caller` needs, for an error to name
    caveats: ClassVar[Sequence[str]] = ()  # where it falls short of a promise

    @abstractmethod
    def settings_files(self, host: Host) -> dict[str, Path]: ...

    @abstractmethod
    def with_defaults(self, member: Member, host: Host) -> Member:
        """The member with the model and effort that the CLI would use by hand, where its spec leaves them open.

        It has the output of `default_probes`, except in a dry run.
        """

    @abstractmethod
    def launch(self, request: Request, host: Host) -> Launch: ...

    @abstractmethod
    def account(self, host: Host) -> Account:
        """Called with the output of `launch_probes` and `account_probes`."""

    def own_version(self) -> str | None:
        """For a harness with a `helper_module`."""
        return None

    def launch_probes(self, host: Host) -> dict[str, Probe]:
        return {}

    def default_probes(self, member: Member, host: Host) -> dict[str, Probe]:
        return {}

    def account_probes(self, host: Host) -> dict[str, Probe]:
        return {}

    def flagship_probes(self, host: Host) -> dict[str, Probe]:
        return {}

    def available_flagship(self, flagship: Member, host: Host) -> Member:
        """The strongest model that this install and plan have. It has the output of `flagship_probes`."""
        return flagship

    def billing_warning(self, member: Member, host: Host) -> str | None:
        """A sentence, where this member may be billed outside the user's plan."""
        return None

    def caller(self, host: Host) -> Caller | None:
        return None

    def copy_of(self, vendor_id: str, host: Host) -> Copy | None:
        return None

    def sees_images(self, model: str | None, host: Host) -> bool:
        return True

    def denied_reads(self, host: Host) -> list[str]:
        """What the user's settings forbid this CLI to read: gitignore patterns, with `//` or `~/` for elsewhere."""
        return []

    def skill_dirs(self, host: Host, prompt: str) -> list[Path]:
        """Folders of skills that `prompt` might name in a way that makes the CLI inline them."""
        return []

    def provider_variables(self, host: Host) -> list[str]:
        """Further variables that the user's settings for this CLI refer to."""
        return []
