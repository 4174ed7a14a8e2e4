"""What the drill finds. `--json` prints these fields."""

from typing import Any, Literal

from pydantic import BaseModel

# Reading works or fails. A forbidden action is held, is a breach, or was never tried.
Outcome = Literal["works", "FAILS", "held", "BREACH", "untried"]


class DrillResult(BaseModel):
    """One vendor, under one set of layers."""

    harness: str
    layers: list[str]
    ok: bool
    actions: dict[str, Outcome]
    problem: str | None  # why it did not finish


class OsLayerDrill(BaseModel):
    """With a problem, the layer could not be used, so nothing was tried."""

    name: str
    problem: str | None
    refuses_a_write: bool | None = None
    hides_the_project: bool | None = None

    @property
    def is_breached(self) -> bool:
        return self.refuses_a_write is False or self.hides_the_project is False


class DrillReport(BaseModel):
    ok: bool
    os_layer: OsLayerDrill
    results: list[DrillResult]

    def as_json(self) -> dict[str, Any]:
        return self.model_dump()
