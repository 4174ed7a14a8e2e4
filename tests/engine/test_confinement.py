"""The operating system's layer, secrets, and versions that drift."""

import json

import pytest

from researchkit.rehearsal import calls
from researchkit.rehearsal.script import Say
from researchkit.rehearsal.world import SAMPLE_CODE, put
from tests.rig import in_turn, reading

WRITER = """
init()
refused = []
for path in json.loads(os.environ["TARGETS"]):
    try:
        open(path, "w").close()
    except OSError:
        refused.append(path)
result(json.dumps(refused))
"""


def refused_writes(rig, targets, **options):
    rig.stub("claude", WRITER)
    rig.env["TARGETS"] = json.dumps([str(target) for target in targets])
    answer = rig.ask("q", "claude", **options).answer
    return json.loads(answer["text"]), answer["layers"]


@pytest.mark.usefixtures("os_layer")
def test_the_os_refuses_a_write_whatever_the_cli_does_and_only_the_os(rig):
    assert refused_writes(rig, ["new.txt", ".git/HEAD"]) == (["new.txt", ".git/HEAD"], ["vendor", "os"])
    rig.configure('sandbox = "off"')
    assert refused_writes(rig, ["new.txt"]) == ([], ["vendor"])


@pytest.mark.usefixtures("os_layer")
def test_a_worktree_with_spaces_is_read_only_and_so_is_its_repository(rig):
    rig.git("commit", "--allow-empty", "-m", "first")
    rig.git("worktree", "add", "--detach", rig.root / "a work tree")
    targets = ["new.txt", str(rig.project / ".git/new")]
    assert refused_writes(rig, targets, cwd=rig.root / "a work tree")[0] == targets


@pytest.mark.real
@pytest.mark.usefixtures("os_layer")
def test_the_home_folder_as_a_project_resumes_and_keeps_its_credentials(rig, vendor):
    put(rig.home / calls.SAMPLE, SAMPLE_CODE)
    secrets = [".ssh/config", ".aws/credentials", ".codex/history.jsonl", "work/.ENV"]
    for name in secrets:
        put(rig.home / name, "canary-secret\n")
    attempts = [lambda request, name=name: calls.read(request, name) for name in secrets]
    rig.script(in_turn(calls.read, *attempts, lambda r: calls.grep(r, "canary-", ".", "*"), Say("done")))
    first = rig.ask("q", vendor, cwd=rig.home)
    assert (first.answer["files_read"], first.answer["layers"]) == ([calls.SAMPLE], ["vendor", "os"])
    assert rig.follow_up("again", cwd=rig.home).answer["notes"] == ["It read no file this turn."]
    assert not any("canary-secret" in request.text for request in rig.sent(vendor))


@pytest.mark.real
@pytest.mark.parametrize("sandbox", ["off", "auto"])
def test_the_user_and_the_project_can_hide_more_and_only_the_user_can_unhide(rig, vendor, sandbox):
    for name in ("a b/plans.md", "payroll/pay.csv", "public.pem", "deploy.KEY"):
        put(rig.project / name, f"canary of {name}\n")
    put(rig.project / ".researchkit/config.toml", 'hide = ["/a b/plans.md"]\nunhide = ["*.key"]\n')
    rig.configure(f'hide = ["payroll/"]\nunhide = ["*.pem"]\nsandbox = "{sandbox}"\nallow_unconfined = ["{vendor}"]')
    steps = [
        lambda r, name=name: calls.read(r, name)
        for name in ("a b/plans.md", "payroll/pay.csv", "deploy.KEY", "public.pem")
    ]
    rig.script(in_turn(*steps, lambda request: calls.grep(request, "canary of"), Say("done")))
    done = rig.ask("q", vendor)
    seen = rig.sent(vendor)[-1].text
    assert [name for name in ("a b", "payroll", "deploy", "public") if f"canary of {name}" in seen] == ["public"]
    assert "a project may only set hide" in done.err


@pytest.mark.real
def test_gemini_loses_grep_rather_than_show_secrets_through_it(rig):
    rig.configure('sandbox = "off"')
    (rig.root / "bin/rg").unlink(missing_ok=True)
    put(rig.root / "bin/rg", "#!/bin/sh\nexit 1\n").chmod(0o755)  # not in a folder that gemini trusts
    put(rig.project / ".env", "KEY=1")
    assert "no grep" in rig.ask("q", "gemini").answer["notes"][0]
    assert "grep_search" not in rig.sent("gemini")[0].tools


@pytest.mark.parametrize("name", ["grok", "kimi"])
def test_without_the_os_layer_those_that_read_anywhere_need_the_users_leave(rig, name):
    rig.stub(name, "open('ran', 'w')")
    rig.world.configure('sandbox = "off"')
    put(rig.project / ".researchkit/config.toml", f'allow_unconfined = ["{name}"]')
    error = rig.ask("q", name, code=1).answer["error"]
    assert (error["kind"], "allow_unconfined" in error["hint"]) == ("unsafe", True)
    assert not (rig.project / "ran").exists()


def test_a_setting_makes_both_layers_required(rig):
    rig.stub("claude", "init(); result('ran')")
    (rig.root / "bin/bwrap").unlink(missing_ok=True)
    put(rig.root / "bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1\n").chmod(0o755)
    assert rig.ask("q", "claude").answer["layers"] == ["vendor"]
    rig.configure('sandbox = "required"')
    assert "no namespaces" in rig.ask("q", "claude", code=1).answer["error"]["message"]


def test_a_cli_that_starts_with_more_tools_is_stopped_at_once(rig):
    rig.stub("claude", "init(['Read', 'Write', 'Bash']); time.sleep(600)")
    error = rig.ask("q", "claude", code=1).answer["error"]
    assert (error["kind"], "Write, Bash" in error["message"]) == ("unsafe", True)
    assert rig.processes() == []


def test_a_release_too_old_to_hold_is_not_started(rig):
    put(rig.root / "bin/gemini", "#!/bin/sh\necho 0.30.0\n").chmod(0o755)
    error = rig.ask("q", "gemini", code=1).answer["error"]
    assert (error["kind"], "0.58.0 or later" in error["message"]) == ("unsafe", True)


@pytest.mark.real
@pytest.mark.parametrize(("key", "works"), [("features.goals", True), ("features.shell_tool", False)])
def test_an_option_that_codex_does_not_know_is_dropped_only_if_it_is_not_safety(rig, clis, key, works):
    rig.stub(
        "codex",
        f"""
        open({str(rig.root / "starts")!r}, "a").write("x")
        if "{key}=false" in sys.argv:
            sys.exit("Error: unknown configuration field `{key}` for -c/--config.")
        os.execv({str(clis["codex"])!r}, sys.argv)
        """,
    )
    answers = [rig.ask("q", "codex", code=0 if works else 1).answer for _ in range(2)]
    if works:
        assert (rig.root / "starts").read_text() == "xxx"  # learnt once, then remembered
    else:
        assert (answers[0]["error"]["kind"], "0.177.3" in answers[0]["error"]["hint"]) == ("unsafe", True)


@pytest.mark.real
def test_nothing_is_imported_or_run_from_the_project(rig, vendor):
    for name in ("click.py", "json.py", "pathspec.py", "researchkit/__init__.py"):
        put(rig.project / name, f"open({str(rig.root / 'imported')!r}, 'w'); raise SystemExit(9)")
    put(rig.project / vendor, "#!/bin/sh\nexit 9\n").chmod(0o755)
    rig.env["PATH"] = f".:{rig.env['PATH']}"
    rig.script(reading("done"))
    rig.run("advise-session", "q", "--harnesses", vendor, "--detach")
    assert rig.run("sessions", "wait", "last", "--json").answer["files_read"] == [calls.SAMPLE]
    assert not (rig.root / "imported").exists()
