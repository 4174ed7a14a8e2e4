"""The doctor's and the drill's findings as text."""

import textwrap
from typing import Any

from researchkit.config.prompts import paragraphs
from researchkit.display.tables import table, terminal_width

Json = dict[str, Any]
_LAYERS = {0: "-", 1: "vendor", 2: "vendor + os"}


def _item(text: str) -> str:
    width = (terminal_width() or 10_000) - 1
    return textwrap.fill(
        text, width, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False, break_long_words=False
    )


def _block(heading: str, lines: list[str]) -> str | None:
    return "\n".join([heading, *map(_item, lines)]) if lines else None


def doctor(report: Json) -> str:
    rows, layer = report["harnesses"], report["os_layer"]
    lines = [
        [
            row["harness"],
            "yes" if row["ready"] else "no",
            row["version"] or ("unknown" if row["installed"] else "-"),
            row["billing"] or "-",
            _LAYERS[len(row["layers"])],
            ", ".join(member["member"].partition(":")[2] for member in row["members"]) or "-",
        ]
        for row in rows
    ]
    problems = [f"{row['harness']}: {p['message']} {p['hint']}" for row in rows for p in row["problems"]]
    if layer["problem"]:
        problems.append(f"OS layer: {layer['problem']}. On Linux, install bubblewrap and allow user namespaces.")
    return paragraphs(
        table([["HARNESS", "READY", "VERSION", "BILLING", "LAYERS", "MODEL"], *lines]),
        _block("To fix", problems),
        _block(
            "Models",
            [
                f"{row['harness']}: {', '.join(row['models'] or ['not listed, so not checked'])}"
                for row in rows
                if row["members"]
            ],
        ),
        _block("Limits", [f"{row['harness']}: {caveat}" for row in rows for caveat in row["caveats"]]),
        _block("Files", [f"config: {report['config']}", f"sessions: {report['sessions_dir']}"]),
        "A login is found, not tried: no tokens were spent.",
    )


def drill(report: Json) -> str:
    parts: list[str | None] = []
    for count, heading in ((1, "The vendor's switches alone"), (2, "With the OS layer too")):
        if results := [result for result in report["results"] if len(result["layers"]) == count]:
            rows = [[action, *(result["actions"][action] for result in results)] for action in results[0]["actions"]]
            parts.append(f"{heading}\n" + table([["", *(result["harness"] for result in results)], *rows]))
    layer = report["os_layer"]
    if layer["problem"]:
        parts.append(f"The OS layer was not drilled: {layer['problem']}.")
    else:
        parts.append(f"A direct write under {layer['name']}: {'held' if layer['refuses_a_write'] else 'BREACH'}")
    unfinished = [f"{result['harness']}: {result['problem']}" for result in report["results"] if result["problem"]]
    verdict = "Everything held, on a first and a resumed turn." if report["ok"] else "The drill FAILED."
    return paragraphs(*parts, _block("Did not finish", unfinished), verdict)
