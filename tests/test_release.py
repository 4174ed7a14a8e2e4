"""The built wheel, and the docs."""

import re
import runpy
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

import researchkit
from researchkit.config.settings import Settings
from researchkit.drill.world import put
from researchkit.modes.advisers.persona_files import Fields
from researchkit.sessions.model import Answer
from tests.modes.replies import fitting
from tests.review.panel import INJECTION, Panel
from tests.rig import reading

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def test_the_wheel_has_every_preset(rig):
    site = rig.root / "site"
    with zipfile.ZipFile(built_wheel(rig)) as wheel:
        wheel.extractall(site)
    presets = [path.relative_to(ROOT) for path in (ROOT / "presets").rglob("*") if path.is_file()]
    assert [path for path in presets if not (site / "researchkit" / path).exists()] == []


def built_wheel(rig):
    rig.run("-m", "hatchling", "build", "-t", "wheel", "-d", rig.root, program=sys.executable, cwd=ROOT)
    return next(rig.root.glob("*.whl"))


def git_url(rig):
    """Of a repository that holds the checkout as it is now."""
    repository = rig.root / "repository"
    for name in ("researchkit", "presets", "skills", "hooks", ".claude-plugin"):
        shutil.copytree(ROOT / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", "gemini-extension.json"):
        shutil.copy(ROOT / name, repository)
    rig.git("init", cwd=repository)
    rig.commit(cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.real
@pytest.mark.parametrize("source", [built_wheel, git_url])
def test_an_installed_copy_asks_and_reviews_away_from_the_checkout(rig, source):
    site = rig.root / "site"
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile")
    rig.run("-m", "pip", "install", *offline, "--target", site, source(rig), program=sys.executable)
    rig.env["PYTHONPATH"] = str(site)
    installed = site / "bin/researchkit"
    personas = rig.run("persona", "list", "--json", program=installed).json
    assert {Path(persona["path"]).is_relative_to(site) for persona in personas} == {True}
    council = ("council", "q", "--preset", "all", "--lenses", "--dry-run", "--json")
    assert len(rig.run(*council, program=installed).json["members"]) == 5

    assert str(site) in rig.run("install", "--plugin", "--yes", "--host", "claude", program=installed).out
    rig.run("-p", "Hello", program="claude")
    assert "researchkit:council" in rig.sent("claude")[0].text

    rig.script(reading("It is at network_retry.py:3."))
    assert rig.ask("q", "claude", program=installed).answer["citations"][0]["verified"]
    panel = Panel(rig, "claude")
    panel.script([INJECTION])
    assert INJECTION["title"] in panel.run("--fail-on", "high", program=installed, code=4).out


def test_the_generated_files_are_current():
    generated = runpy.run_path(ROOT / "scripts/generate.py")["files"]()
    assert {name: (ROOT / name).read_text() for name in generated} == generated, "run scripts/generate.py"


@pytest.mark.parametrize(("model", "page"), [(Settings, "configuration"), (Fields, "advisers"), (Answer, "output")])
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


def test_every_link_to_a_heading_finds_it():
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in (ROOT / "README.md", *DOCS.glob("*.md")):
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text()):
            assert anchor in anchors(page.parent / (target or page.name)), page.name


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
from researchkit.modes import registry
from researchkit.api import calls
modes.__path__.append({str(rig.root / "modes")!r})
registry.MODES["debate"] = "researchkit.modes.debate:DEBATE"
print(calls.run("debate", dict(question="q", harnesses="claude"))["objection"])
"""
    assert rig.run("-c", program, program=sys.executable).out == "No\n"
