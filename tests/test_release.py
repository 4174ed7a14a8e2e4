"""The built wheel, and the docs."""

import re
import runpy
import sys
import zipfile
from pathlib import Path

import pytest

import researchkit
from researchkit.config.settings import Settings
from researchkit.modes.persona_files import Fields
from researchkit.rehearsal.world import put
from researchkit.sessions.model import Answer
from tests.modes.replies import fitting

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_the_wheel_has_every_preset_and_works_away_from_the_checkout(rig):
    rig.run("-m", "hatchling", "build", "-t", "wheel", "-d", rig.root, program=sys.executable, cwd=ROOT)
    site = rig.root / "site"
    with zipfile.ZipFile(next(rig.root.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    presets = [path.relative_to(ROOT) for path in (ROOT / "presets").rglob("*") if path.is_file()]
    assert [path for path in presets if not (site / "researchkit" / path).exists()] == []
    rig.env["PYTHONPATH"] = str(site)
    assert all(found["path"].startswith(str(site)) for found in rig.run("persona", "list", "--json").json)
    assert len(rig.run("council", "q", "--preset", "all", "--lenses", "--dry-run", "--json").json["members"]) == 5


def test_the_command_reference_is_current():
    assert (DOCS / "commands.md").read_text() == runpy.run_path(ROOT / "scripts/reference.py")["page"](), (
        "run scripts/reference.py"
    )


@pytest.mark.parametrize(("model", "page"), [(Settings, "configuration"), (Fields, "personas"), (Answer, "output")])
def test_every_field_is_documented(model, page):
    assert [name for name in model.model_fields if f"`{name}`" not in (DOCS / f"{page}.md").read_text()] == []


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    pages = [ROOT / "README.md", *DOCS.glob("*.md")]
    links = {
        (page.parent / link).resolve()
        for page in pages
        for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    }
    assert [link for link in links if not link.exists()] == []
    assert set(pages[1:]) <= links


@pytest.mark.real
def test_the_documented_python_example_runs(rig):
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "agents.md").read_text(), re.DOTALL)
    rig.script(fitting)
    assert (
        rig.run("-c", example, program=sys.executable).out
        == "claude said by claude\ncodex said by codex\n2 turns\nYes.\n"
    )
    assert all(hasattr(researchkit, name) for name in researchkit.__all__)


def test_the_documented_mode_runs(rig):
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / "architecture.md").read_text(), re.DOTALL)
    put(rig.root / "modes/debate.py", example)
    rig.stub("claude", "init(); result('No' if 'Object to this: Yes' in sys.stdin.readline() else 'Yes')")
    program = f"""
from researchkit import modes
from researchkit.api import calls
modes.__path__.append({str(rig.root / "modes")!r})
modes._MODES["debate"] = "debate.DEBATE"
print(calls.run("debate", dict(question="q", harnesses="claude"))["objection"])
"""
    assert rig.run("-c", program, program=sys.executable).out == "No\n"
