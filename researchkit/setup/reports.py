"""What the doctor and its probe find. `--json` prints these fields, under these names and in this order."""

from typing import Any

from pydantic import BaseModel

from researchkit.engine.quotas import QuotaError
from researchkit.errors import Problem
from researchkit.sessions.model import Usage


class MemberCheck(BaseModel):
    member: str
    known: bool | None  # the CLI lists its model and effort; None where it lists no models


class HarnessCheck(BaseModel):
    """A field keeps its default when a problem ends the check before that field is reached."""

    harness: str
    chosen: bool
    installed: bool = False
    path: str | None = None
    version: str | None = None
    logged_in: bool | None = None
    billing: str | None = None
    billing_warnings: list[str] = []
    members: list[MemberCheck] = []
    models: list[str] | None = None
    layers: list[str] = []
    caveats: list[str] = []
    ready: bool = False
    quota_error: QuotaError | None = None  # it has not answered since
    problems: list[Problem] = []


class OsLayerCheck(BaseModel):
    name: str
    works: bool
    problem: str | None
    fix: str


class ProbeResult(BaseModel):
    member: str
    harness: str | None
    ok: bool
    model: str | None
    seconds: float | None
    usage: Usage
    layers: list[str]
    notes: list[str]
    error: Problem | None
    billing: str | None = None  # taken from its harness's check


class Saved(BaseModel):
    path: str
    members: list[str]
    advice: list[str]


class DoctorReport(BaseModel):
    ok: bool
    researchkit: str  # its version
    platform: str
    os_layer: OsLayerCheck
    config: str
    sessions_dir: str
    harnesses: list[HarnessCheck]
    notices: list[str]
    probe: list[ProbeResult] | None = None  # None when no probe ran
    saved: Saved | None = None  # with --save

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(exclude={name for name in ("probe", "saved") if getattr(self, name) is None})
