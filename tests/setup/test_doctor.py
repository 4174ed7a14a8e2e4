import re

import pytest

from researchkit.config.vendors import vendors
from researchkit.drill import calls, demo
from researchkit.drill.script import Fail, Say
from researchkit.drill.world import DUMMY_KEY, put


@pytest.mark.real
@pytest.mark.every_harness
def test_a_ready_harness_is_described_without_a_request(rig, vendor):
    report = rig.run("doctor", "--harnesses", vendor, "--max", "--json").json
    assert "probe" not in report
    (row,) = report["harnesses"]
    assert row["ready"] is True
    assert row["logged_in"] is True
    assert row["version"] == vendors()[vendor].pinned
    assert row["members"][0]["known"] is (
        None if vendor in ("codex", "copilot") else True
    )  # their providers here are custom ones
    assert row["layers"][0] == "vendor"
    assert rig.server.requests == []


@pytest.mark.real
@pytest.mark.wide
def test_each_problem_comes_with_its_fix(rig):
    del rig.env["XAI_API_KEY"]
    (rig.root / "bin/gemini").unlink()
    (rig.home / ".codex/config.toml").unlink()
    out = rig.run("doctor", "--harnesses", "claude:opux,gemini,grok,codex:gpt-5.5@max", code=1).out
    for fix in (
        "does not list opux",
        "npm install -g @google/gemini-cli",
        "`grok login`",
        "`codex login`",
        "has no effort max",
    ):
        assert fix in out


@pytest.mark.real
def test_the_demo_says_that_it_is_scripted_resumes_and_leaves_the_home_alone(rig):
    done = rig.run("demo")
    assert "SCRIPTED" in done.err
    assert len(re.findall(r"^## (claude|codex|gemini|Review)", done.out, re.MULTILINE)) == 7
    for step in demo.steps_of("ask")[:2]:
        assert [each.harness for each in step.conversations if each.reply not in done.out] == []
    assert "Found by claude, codex, gemini (3 of 3 vendors)" in done.out
    assert not rig.sessions.exists()


@pytest.mark.real
def test_a_demo_in_which_one_member_fails_exits_1(rig):
    rig.stub("claude", "sys.exit('broken')")
    assert "claude did not answer" in rig.run("demo", code=1).err


@pytest.mark.real
@pytest.mark.wide
def test_the_demo_looks_behind_a_version_managers_shim(rig):
    installed = (rig.root / "bin/codex").rename(rig.home / "codex")
    put(rig.root / "bin/codex", '#!/bin/sh\nexec "$HOME/codex" "$@"\n').chmod(0o755)
    put(rig.root / "bin/mise", f"#!/bin/sh\necho {installed}\n").chmod(0o755)
    assert "Recovery time breaks" in rig.run("demo").out


def repeat_the_word(request):
    if request.tool_result is None:
        return calls.read(request, "probe.txt")
    return Say(request.tool_result)


@pytest.mark.real
def test_a_probe_says_first_what_it_spends_and_reports_each_member(rig):
    rig.script(repeat_the_word, codex=Fail(401, f"Incorrect API key: {DUMMY_KEY}"), gemini=Say("Hello."))
    done = rig.run("doctor", "--probe", "--json", code=1)
    assert done.err.startswith("This spends tokens")
    claude, codex, gemini = done.json["probe"]
    assert claude["ok"] is True
    assert claude["billing"] == "API key"
    assert claude["model"] == rig.sent("claude")[0].model
    assert claude["seconds"] > 0
    assert codex["error"]["kind"] == "auth"
    assert gemini["ok"] is False
    assert "probe.txt" not in done.out
    assert not list(rig.sessions.glob("rks_*"))
    for request in rig.server.requests:
        assert "MAX_DELAY" not in request.text
        assert str(rig.project) not in request.text
    assert re.search(r"claude +works", rig.run("doctor", "--probe", "--harnesses", "claude").out)


@pytest.mark.real
def test_the_json_holds_no_key_even_when_a_vendor_repeats_it(rig):
    rig.env["ANTHROPIC_API_KEY"] = "made-up-0123456789"
    rig.script(Fail(400, "no such key as made-up-0123456789"))
    out = rig.run("doctor", "--probe", "--harnesses", "claude", "--json", code=1).out
    assert "no such key as" in out
    assert "0123456789" not in out
