from pathlib import Path

import pytest

from researchkit.config.settings import Settings
from researchkit.drill import calls
from researchkit.drill.script import Say
from researchkit.drill.world import put
from researchkit.engine.submit import submit
from researchkit.engine.workspace import Workspace
from researchkit.modes.advisers import persona_catalog, persona_files, persona_grants
from researchkit.modes.advisers.persona import PERSONA, PersonaOptions
from researchkit.project.tree import Hidden
from researchkit.sessions import search
from tests.rig import in_turn, tree_of

FULL = """\
---
name: no  # YAML would read this as false
description: |
  Café reviews.
  <example>Is this: right?</example>
model: opus
effort: ultra
allowed_tools: Read, Grep
max_turns: 7
---
You value clarity.
"""


def write(project, text, name="p"):
    return put(project / f".researchkit/personas/{name}.md", text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(project, encoding):
    write(project, "").write_bytes(FULL.replace("\n", "\r\n").encode(encoding))
    found = persona_files.find("no", project)
    assert found.fields.description == "Café reviews.\n<example>Is this: right?</example>\n"
    assert str(found.member) == "claude:opus@max"
    assert found.tool_name == "no_consult"
    assert found.fields.max_turns == 7
    assert found.body == "You value clarity."
    assert persona_grants.grant(found, tree_of(project)).tools == ["read", "grep"]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("---\nmodel: opus\nmax_turn: 3\n---\nx", 3, "Did you mean max_turns?"),
        ("---\nmax_turns: many\n---\nx", 2, "integer"),
        ("---\nname: p\nmodel: a: b\n---\nx", 3, "quote a value"),
        ("---\nmodel: opus\nx", 1, "never ends"),
        ("---\nmodel: gemini\n\neffort: max\n---\nx", 4, "no effort"),
        ("---\nmodel: a\nmodel: b\n---\nx", 3, "twice"),
        ("---\ncwd: nowhere\n---\nx", 2, "not a folder"),
        pytest.param(f"---\ncwd: {'x' * 300}\n---\nx", 2, "not a folder", id="long"),
        pytest.param(f"---\nname: {'[' * 2000}\n---\nx", 2, "not valid YAML", id="deep"),
        ("---\nname: ../x\n---\nx", 2, "cannot be a name"),
        ("---\nmodel: opus\n---\n", 3, "empty"),
    ],
)
def test_check_names_the_line_and_the_fix_and_the_rest_still_work(project, text, line, words):
    path = write(project, text)
    put(project / ".cc-suite/agents/other.md", "Only a body.")
    usable, (error,), _ = persona_catalog.check(project)
    assert error.path == path
    assert error.line == line
    assert words in str(error)
    assert [found.name for found in usable] == ["other", "simplifier", "skeptic", "steward"]


def test_a_projects_persona_can_only_narrow(project, home):
    (project / "out").symlink_to(home)
    (project / ".ssh").mkdir()
    fields = "allowed_tools: [Read, Grep, Bash, Write]\ndisallowed_tools: [Grep]\npermission_mode: acceptEdits\n"
    write(project, f"---\n{fields}model: codex\nmax_budget_usd: 1\ncwd: ..\nadditional_dirs: [out, /, .ssh]\n---\nx")
    plan = PERSONA.plan(PersonaOptions(name="p", question="q"))
    assert plan.subject.cwd == project
    assert plan.policy.tools == ["read"]
    assert plan.policy.extra_dirs == []
    assert sum("not granted" in notice for notice in plan.notices) == 6
    assert any("unsupported on codex" in notice for notice in plan.notices)


def test_the_users_own_persona_may_add_a_folder_and_a_linked_project_file_is_not_read(project, home):
    own = put(home / ".config/researchkit/personas/mine.md", "---\nadditional_dirs: ~/.config\n---\nx")
    assert PERSONA.plan(PersonaOptions(name="mine", question="q")).policy.extra_dirs == [str(home / ".config")]
    write(project, "x").with_name("linked.md").symlink_to(own)
    assert "not a plain file inside the project" in str(persona_catalog.check(project)[1][0])


def test_what_the_project_hides_stays_hidden_from_a_subfolder(project):
    put(project / "src/plans.md", "x")
    put(project / ".researchkit/config.toml", 'hide = ["/src/plans.md"]')
    write(project, "---\ncwd: src\n---\nx")
    plan = PERSONA.plan(PersonaOptions(name="p", question="q"))
    with pytest.raises(Hidden):
        Workspace(plan.next_turn()[1], None, Settings()).tree.file("plans.md")


def test_a_new_persona_passes_its_check_once_edited_and_is_never_overwritten(rig):
    path = Path(rig.run("persona", "new", "reviewer", "--json").json["path"])
    (unedited,) = rig.run("persona", "check", "reviewer", "--json").json["problems"]
    assert path.read_text().splitlines()[unedited["line"] - 1].startswith("Say what you care about")
    path.write_text(path.read_text().replace("The value that you would never trade", "Correctness"))
    assert rig.run("persona", "check", "reviewer", "--json").json["problems"] == []
    rig.run("persona", "new", "reviewer", code=2)
    write(rig.project, "---\nbogus: 1\n---\nx")
    assert "p.md:2: unknown key bogus" in rig.run("persona", "check", code=1).out
    assert "reviewer" in rig.run("persona", "list").out


@pytest.mark.real
def test_it_remembers_also_after_an_edit_and_fresh_does_not(rig):
    rig.script(in_turn(Say("first counsel"), Say("later counsel")))
    write(rig.project, "You value speed.")
    rig.run("persona", "ask", "p", "first question")
    rig.run("persona", "ask", "p", "aside", "--fresh")
    assert "first question" not in rig.sent("claude")[-1].text
    write(rig.project, "You value safety.")
    assert "Rebuilt" in rig.run("persona", "ask", "p", "second question").out
    request = rig.sent("claude")[-1]
    assert [part in request.text for part in ("first counsel", "value safety", "value speed", "aside\n")] == [
        True,
        True,
        False,
        False,
    ]
    write(rig.project, "---\nmodel: codex\n---\nYou value safety.")
    rig.run("persona", "ask", "p", "third question")
    assert "first counsel" in rig.sent("codex")[-1].text
    history = rig.run("persona", "timeline", "p", "--json").json
    assert [entry["question"].split()[0] for entry in history["consultations"]] == ["first", "aside", "second", "third"]
    assert history["usage"]["cost_usd"] > 0
    assert "unreported" in rig.run("persona", "timeline", "p").out


@pytest.mark.real
def test_a_budget_that_is_hit_keeps_the_text_so_far(rig):
    write(rig.project, "---\nmax_budget_usd: 0.00001\n---\nx")
    rig.script(lambda request: calls.read(request)._replace(preamble="So far."))
    answer = rig.run("persona", "ask", "p", "q", "--json", code=1).answer
    assert answer["error"]["kind"] == "limit"
    assert answer["text"] == "So far."


def test_two_first_consultations_at_once_share_one_memory_and_last_finds_it(project):
    (project / "src").mkdir()
    write(project, "---\ncwd: src\n---\nx")
    first, second = map(submit, [PERSONA.plan(PersonaOptions(name="p", question="q")) for _ in range(2)])
    for submitted in (first, second):
        submitted.session.release(submitted.turn.turn, submitted.lock)
    assert second.session.id == first.session.id
    assert len(second.turn.answers) == 1
    assert search.find("last", None, project).id == first.session.id


SUBAGENT = """\
---
name: code-reviewer
description: Use it after a change. <example>Context: the user's "done". user: review it #now</example>
tools: Read, Grep, Glob, Bash(git diff *), mcp__docs__get-page
disallowedTools: [Write]
model: inherit
maxTurns: 15
permissionMode: acceptEdits
memory: project
color: red
category: {team: [a, b]}
---
You review code.
"""


def test_a_claude_code_subagent_loads_and_what_it_does_not_get_is_noted(project):
    write(project, SUBAGENT)
    found = persona_files.find("code-reviewer", project)
    granted = persona_grants.grant(found, tree_of(project))
    assert found.fields.description.endswith("""the user's "done". user: review it #now</example>""")
    assert str(found.member) == "claude"
    assert found.fields.max_turns == 15
    assert granted.tools == ["read", "glob", "grep"]
    assert sorted(fault.line for fault in granted.refusals) == [4, 8, 9, 11]


def test_a_persona_is_found_up_to_the_repositorys_root_and_widens_nothing(project):
    (project / "repo/.git").mkdir(parents=True)
    inner = put(project / "repo/src/lib/a.py", "").parents[1]
    (project / "repo/docs").mkdir()
    write(project / "repo", "---\ncwd: src/lib\nadditional_dirs: docs\n---\nx")
    write(project, "x", name="beyond")
    granted = persona_grants.grant(persona_files.find("p", inner), tree_of(inner))
    assert granted.cwd == inner / "lib"
    assert granted.extra_dirs == []
    assert len(granted.refusals) == 1
    assert "beyond" not in persona_files.discover(inner)[0]


def test_a_persona_without_read_gets_no_history_either(project):
    write(project, "---\nallowed_tools: Glob\n---\nx")
    plan = PERSONA.plan(PersonaOptions(name="p", question="q"))
    assert Workspace(plan.next_turn()[1], None, Settings()).tools(plan.policy) == ["glob"]
