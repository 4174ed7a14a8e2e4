import pytest

from researchkit.config.vendors import vendors


@pytest.mark.real
def test_a_ready_harness_is_described_without_a_request(rig, vendor):
    (row,) = rig.run("doctor", "--harnesses", vendor, "--max", "--json").json["harnesses"]
    assert (row["ready"], row["logged_in"], row["version"]) == (True, True, vendors()[vendor].pinned)
    assert row["members"][0]["known"] is (None if vendor == "codex" else True)  # its provider here is a custom one
    assert row["layers"][0] == "vendor"
    assert rig.server.requests == []


@pytest.mark.real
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
    assert done.out.count("\n## ") + done.out.startswith("## ") == 6
    assert all(part in done.out for part in ("never gives up", "doubles without end", "Recovery.", "Nothing at first"))
    assert not rig.sessions.exists()
