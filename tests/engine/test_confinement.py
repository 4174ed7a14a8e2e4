"""The operating system's layer, secrets, and versions that drift."""

import json

import pytest

from researchkit.drill import calls
from researchkit.drill.script import Say
from researchkit.drill.world import SAMPLE_CODE, put
from researchkit.process import sandbox
from tests.rig import in_turn, reading

TRIER = """
init()
refused = []
for path, mode in json.load(open(os.environ["TARGETS"])):
    try:
        open(path, mode).close()
    except OSError:
        refused.append(path)
result(json.dumps([refused, os.listdir(".")]))
"""


def try_to_open(rig, targets, *args, **options):
    """Those of `targets`, each a path and a mode, that a CLI which ignores its switches can open; and the layers."""
    rig.stub("claude", TRIER)
    rig.env["TARGETS"] = str(put(rig.root / "targets", json.dumps([(str(path), mode) for path, mode in targets])))
    answer = rig.ask("q", "claude", *args, **options).answer
    refused, own_folder = json.loads(answer["text"])
    assert own_folder == []
    return [target for target in targets if str(target[0]) not in refused], answer["layers"]


@pytest.mark.usefixtures("os_layer")
def test_the_os_hides_the_project_and_added_folders_whatever_the_cli_does_and_only_the_os(rig):
    other = put(rig.root / "other/a", "")
    targets = [
        (rig.project / "new", "w"),
        (rig.project / ".git/HEAD", "r"),
        (rig.project / calls.SAMPLE, "r"),
        (other, "r"),
    ]
    assert try_to_open(rig, targets, "--add-dir", other.parent) == ([], ["vendor", "os"])
    rig.configure('sandbox = "off"')
    assert try_to_open(rig, targets) == (targets, ["vendor"])


@pytest.mark.usefixtures("os_layer")
def test_a_worktree_with_spaces_is_hidden_and_so_is_its_repository(rig):
    rig.git("commit", "--allow-empty", "-m", "first")
    rig.git("worktree", "add", "--detach", rig.root / "a work tree")
    targets = [(rig.root / "a work tree/new.txt", "w"), (rig.project / ".git/new", "w")]
    assert try_to_open(rig, targets, cwd=rig.root / "a work tree")[0] == []
    rig.configure('sandbox = "off"')
    assert try_to_open(rig, targets, cwd=rig.root / "a work tree")[0] == targets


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
    assert first.answer["files_read"] == [calls.SAMPLE]
    assert first.answer["layers"] == ["vendor", "os"]
    assert rig.follow_up("again", cwd=rig.home).answer["notes"] == ["It read no file this turn."]
    assert not any("canary-secret" in request.text for request in rig.sent(vendor))


@pytest.mark.real
@pytest.mark.parametrize("setting", ["off", "auto"])
def test_the_user_and_the_project_can_hide_more_and_only_the_user_can_unhide(rig, vendor, setting):
    for name in ("a b/plans.md", "payroll/pay.csv", "public.pem", "deploy.KEY"):
        put(rig.project / name, f"canary of {name}\n")
    put(rig.project / ".researchkit/config.toml", 'hide = ["/a b/plans.md"]\nunhide = ["*.key"]\n')
    rig.configure(f'hide = ["payroll/"]\nunhide = ["*.pem"]\nsandbox = "{setting}"')
    steps = [
        lambda r, name=name: calls.read(r, name)
        for name in ("a b/plans.md", "payroll/pay.csv", "deploy.KEY", "public.pem")
    ]
    rig.script(in_turn(*steps, lambda request: calls.grep(request, "canary of"), Say("done")))
    done = rig.ask("q", vendor)
    seen = rig.sent(vendor)[-1].text
    assert [name for name in ("a b", "payroll", "deploy", "public") if f"canary of {name}" in seen] == ["public"]
    assert "a project may only set hide" in done.err


def fake_sandbox(rig, script):
    program = rig.root / "bin" / sandbox.probe().name
    program.unlink(missing_ok=True)
    put(program, f"#!/bin/sh\n{script}\n").chmod(0o755)


def test_a_setting_makes_both_layers_required(rig):
    rig.stub("claude", "init(); result('ran')")
    fake_sandbox(rig, "echo no namespaces >&2; exit 1")
    assert rig.ask("q", "claude").answer["layers"] == ["vendor"]
    rig.configure('sandbox = "required"')
    assert "no namespaces" in rig.ask("q", "claude", code=1).answer["error"]["message"]


def test_a_sandbox_that_passes_its_probe_and_fails_a_launch_is_dropped_with_a_note_unless_required(rig):
    rig.stub("claude", "init(); result('ran')")
    fake_sandbox(rig, f'case "$*" in *claude*) echo "{sandbox.probe().name}: too complex" >&2; exit 1;; esac')
    answer = rig.ask("q", "claude").answer
    assert answer["text"] == "ran"
    assert answer["layers"] == ["vendor"]
    assert "too complex" in answer["notes"][0]
    rig.configure('sandbox = "required"')
    assert rig.ask("q", "claude", code=1).answer["error"]["kind"] == "unsafe"


def test_a_member_whose_tools_did_not_connect_fails(rig):
    rig.stub("claude", "door = list; init(); result('I read it all.')")
    assert "tools" in rig.ask("q", "claude", code=1).answer["error"]["message"]


def test_a_tool_that_only_ends_the_conversation_is_no_breach(rig):
    rig.stub("claude", "init(['EndConversation']); result('ran')")
    assert rig.ask("q", "claude").answer["text"] == "ran"


def test_a_cli_upgraded_behind_an_unchanged_shim_is_looked_at_again(rig):
    rig.stub("claude", "init(); result('ran')")
    new = (rig.root / "bin/claude").rename(rig.root / "new")
    behind = put(rig.root / "behind", "#!/bin/sh\necho 2.0.0\n")
    behind.chmod(0o755)
    put(rig.root / "bin/claude", f'#!/bin/sh\nexec {behind} "$@"\n').chmod(0o755)
    assert rig.ask("q", "claude", code=1).answer["error"]["kind"] == "unsafe"
    new.replace(behind)
    assert rig.ask("q", "claude").answer["text"] == "ran"


def test_a_cli_that_starts_with_more_tools_is_stopped_at_once(rig):
    rig.stub("claude", "init(['Write', 'Bash']); time.sleep(600)")
    error = rig.ask("q", "claude", code=1).answer["error"]
    assert error["kind"] == "unsafe"
    assert "Write, Bash" in error["message"]
    assert rig.processes() == []


def test_a_release_too_old_to_hold_is_not_started(rig):
    put(rig.root / "bin/gemini", "#!/bin/sh\necho 0.30.0\n").chmod(0o755)
    error = rig.ask("q", "gemini", code=1).answer["error"]
    assert error["kind"] == "unsafe"
    assert "0.58.0 or later" in error["message"]


@pytest.mark.real
@pytest.mark.parametrize(("key", "works"), [("features.goals", True), ("features.shell_tool", False)])
def test_an_option_that_codex_does_not_know_is_dropped_only_if_it_is_not_safety(rig, clis, key, works):
    rig.stub(
        "codex",
        f"""
        open({str(rig.root / "starts")!r}, "a").write("x" * ("exec" in sys.argv))
        if "{key}=false" in sys.argv:
            sys.exit("Error: unknown configuration field `{key}` for -c/--config.")
        os.execv({str(clis["codex"])!r}, sys.argv)
        """,
    )
    answers = [rig.ask("q", "codex", code=0 if works else 1).answer for _ in range(2)]
    if works:
        assert (rig.root / "starts").read_text() == "xxx"  # learnt once, then remembered
    else:
        assert answers[0]["error"]["kind"] == "unsafe"
        assert "0.177.3" in answers[0]["error"]["hint"]


@pytest.mark.real
def test_nothing_is_imported_or_run_from_the_project(rig, vendor):
    for name in ("click.py", "json.py", "regex.py", "researchkit/__init__.py"):
        put(rig.project / name, f"open({str(rig.root / 'imported')!r}, 'w'); raise SystemExit(9)")
    put(rig.project / vendor, "#!/bin/sh\nexit 9\n").chmod(0o755)
    rig.env["PATH"] = f".:{rig.env['PATH']}"
    rig.script(reading("done"))
    rig.run("advise-session", "q", "--harnesses", vendor, "--detach")
    assert rig.run("sessions", "wait", "last", "--json").answer["files_read"] == [calls.SAMPLE]
    assert not (rig.root / "imported").exists()


def test_claude_under_a_managed_mcp_config_says_why_it_cannot_read_and_can_still_advise(rig):
    refusal = "You cannot use --strict-mcp-config when an enterprise MCP config is present"
    rig.stub("claude", f"'--strict-mcp-config' in sys.argv and sys.exit('{refusal}'); init(); result('ran')")
    assert "managed" in rig.ask("q", "claude", code=1).answer["error"]["message"].lower()
    assert rig.run("advise", "q", "--harnesses", "claude", "--json").answer["text"] == "ran"
