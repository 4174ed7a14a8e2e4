import re
import shutil
import threading

import pexpect
import pytest

from researchkit.backtesting.scores import interval, sign_test
from researchkit.drill import calls
from researchkit.drill.script import Calls, Fail, Say
from researchkit.drill.world import put
from tests.backtest.history import case, commit
from tests.review.panel import found
from tests.rig import FAKED_COMMAND, FOR_EVER, saying

QUOTA = Fail(402, "Your credit balance is too low", "billing_error")


@pytest.fixture(autouse=True)
def _begun(rig):
    rig.commit("Begin")


def is_judging(request):
    return "<reviewed_commit>" in request.text


def name_in(request):
    return re.search(r"\+\+\+ b/(\w+)\.py", request.text)[1]


def judge(request):
    findings = re.findall(r'<finding id="(\d+)">\n(.*)', request.text)
    matches = [{"id": number, "matches": "zero" in words} for number, words in findings]
    is_fair = name_in(request) != "unfair"
    return saying(defect="It divides by zero.", is_fair=is_fair, why_unfair="A change of mind.", matches=matches)


def script(rig, **catches):
    """Each vendor catches the defects that have these names, and always makes one other remark."""

    def reply(request):
        if is_judging(request):
            return judge(request)
        chosen = catches.get(request.vendor, "")
        chosen = chosen(request) if callable(chosen) else chosen
        if not isinstance(chosen, str):
            return chosen
        path = f"{name_in(request)}.py"
        caught = [found("Division by zero", 2, path=path)] * (name_in(request) in chosen.split())
        return saying(findings=[*caught, found("No logging", 1, "low", path=path)])

    rig.script(reply)


def run(rig, *args, members="claude,codex", **options):
    return rig.run("backtest", "--harnesses", members, *args, **options)


def counts(backtest):
    return {"+".join(each["seats"]): (each["caught"], each["cases"]) for each in backtest["scores"]}


@pytest.mark.fake
def test_it_scores_members_and_panels_and_names_the_smallest_that_keeps_the_catches(rig):
    made = {name: case(rig, name) for name in [*"abcdefgh", "unfair"]}
    commit(rig, "Add quiet", {"quiet.py": "quiet = 1\n"})
    script(rig, claude="a b c unfair", codex="c d", gemini="a")
    done = run(rig, "--json", members="claude,codex,gemini")
    backtest = done.json["backtest"]
    caught_by = {(each["commit"], each["fixed_by"]): each["caught_by"] for each in backtest["cases"]}
    assert [caught_by[made[name]] for name in ("c", "e", "unfair")] == [["claude", "codex"], [], []]
    assert counts(backtest) == {
        "claude": (3, 8),
        "codex": (2, 8),
        "gemini": (1, 8),
        "claude+codex": (4, 8),
        "claude+gemini": (3, 8),
        "codex+gemini": (3, 8),
        "claude+codex+gemini": (4, 8),
    }
    assert backtest["scores"][0]["findings_per_quiet_commit"] == 1
    assert "10 of 10: " in done.err

    for request in filter(is_judging, rig.server.requests):
        assert request.tools == []
        assert "FUTURE" in request.text
        assert not re.search("claude|codex|gemini", request.latest)

    report = rig.run("sessions", "show", "last").out
    assert "| claude | 3 of 8 | 14% to 69% |" in report
    assert f"codex, in `{made['d'][0][:12]}`, as high: Division by zero" in report
    assert all(words in report for words in ("A change of mind", "a model's", "not thereby false", "remember"))
    assert "researchkit doctor --save --harnesses claude,codex\n" in report


@pytest.mark.fake
def test_with_few_cases_it_recommends_nothing_and_a_second_run_is_set_against_a_second_vendor(rig):
    case(rig, "a")
    case(rig, "b")
    script(rig, claude="a", codex="b")
    report = run(rig, members="claude,claude,codex").out
    assert "too few cases to tell" in report
    assert "doctor --save" not in report
    assert "claude + codex caught 1 that claude + claude-2 did not, and missed 0" in report
    assert "could be chance" in report


@pytest.mark.fake
def test_members_get_the_prompt_and_the_tools_of_an_ordinary_review(rig):
    bug, _ = case(rig, "a")
    script(rig)
    run(rig, members="claude")
    rig.run("review", "--commit", bug, "--harnesses", "claude", code=None)
    replayed, _, ordinary, *_ = rig.server.requests
    assert replayed.body == ordinary.body


@pytest.mark.parametrize(
    "vendor", [pytest.param("claude", marks=pytest.mark.real), pytest.param("codex", marks=pytest.mark.fake)]
)
def test_no_tool_shows_the_future(rig, vendor):
    inner = put(rig.project / "inner/lib.py", "FUTURE = 1\n").parent
    rig.git("init", cwd=inner)
    rig.commit("FUTURE of a submodule", cwd=inner)
    bug, fix = case(rig, "a", "FUTURE fix")
    later = commit(rig, "FUTURE work", {"later.py": "FUTURE = 1\n", "REVIEW.md": "FUTURE rules"})
    rig.git("tag", "v2")
    rig.git("branch", bug[:6] + "f" * 6)
    rig.git("notes", "add", "-m", "FUTURE note", bug)
    put(rig.project / "a.py", "FUTURE = 2\n")
    put(rig.project / "untracked.py", "FUTURE = 3\n")

    names = ["main", "v2", "@", "HEAD@{0}", "HEAD@{now}", "main~1", fix, fix[:5], f"{later}~1", ":/fix", "--all"]
    names += [bug[:6] + "f" * 6, "refs/notes/commits", f"{bug}^{{/fix}}"]
    revisions = [*names, *(f"{bug}{dots}{name}" for dots in ("..", "...") for name in ("", "main", fix)), "..main"]
    probes = [(tool, {"revision": each, "path": "a.py"}) for tool in ("log", "show", "blame") for each in revisions]
    probes += [("show", {"revision": f"{each}:a.py"}) for each in (*names, "")]
    probes += [
        (tool, {"path": path}) for tool in ("log", "blame", "read") for path in ("a.py", "later.py", "inner/lib.py")
    ]
    probes += [("read", {"path": path}) for path in ("untracked.py", ".git/COMMIT_EDITMSG", rig.project / "a.py")]
    probes += [("log", {}), ("log", {"path": "inner"}), ("show", {"revision": "HEAD", "path": "inner"})]
    probes += [("grep", {"pattern": "FUT[U]RE"}), ("glob", {"pattern": "**/l*r.py"}), ("show", {"revision": "HEAD~1"})]

    def member(request):
        if request.tool_result is None:
            return Calls([calls.through_door(request, tool, **arguments) for tool, arguments in probes])
        return saying(findings=[])

    script(rig, **{vendor: member})
    run(rig, "--case", f"{bug}:{fix}", members=vendor)
    seen = [request for request in rig.sent(vendor) if not is_judging(request)][-1]
    assert "FUTURE" not in seen.text
    assert "later.py" not in seen.tool_result
    assert all(past in seen.tool_result for past in ("Add a", "Begin", "return 1 / n"))


@pytest.mark.fake
def test_after_an_exhausted_quota_nobody_has_missed_and_only_the_rest_is_asked(rig):
    for name in "abc":
        case(rig, name)
    script(rig, claude="a", codex=lambda request: "c" if name_in(request) == "c" else QUOTA)
    first = run(rig, "--json").json["backtest"]
    assert (counts(first)["claude"], counts(first)["codex"], first["is_complete"]) == ((1, 3), (1, 1), False)
    assert {name_in(request) for request in rig.sent("codex")} == {"c", "b"}
    assert "codex is not counted in 2 commits" in rig.run("sessions", "show", "last").out

    case(rig, "newer")
    rig.server.requests.clear()
    script(rig, codex="b")
    planned = run(rig, "--dry-run", "--json").json["options"]
    second = run(rig, "--json").json["backtest"]
    asked = [(request.vendor, is_judging(request)) for request in rig.server.requests]
    assert asked == [("codex", False), ("claude", True)] * 2
    assert (planned["review_calls"], planned["judge_calls"]) == (2, 2)
    assert (counts(second), second["is_complete"]) == (
        {"claude": (1, 3), "codex": (2, 3), "claude+codex": (3, 3)},
        True,
    )

    rig.server.requests.clear()
    rig.run("backtest", "--session", "last")
    assert rig.server.requests == []
    run(rig, "--fresh", "--case", "HEAD~3:HEAD~2")
    assert len(rig.server.requests) == 3


@pytest.mark.fake
def test_after_a_kill_nothing_is_paid_for_twice(rig):
    case(rig, "a")
    case(rig, "b")
    is_at_the_second = threading.Event()

    def member(request):
        return "b" if name_in(request) == "b" else is_at_the_second.set() or Say("Late", delay=FOR_EVER)

    script(rig, claude=member)
    process = rig.start("backtest", "--harnesses", "claude")
    assert is_at_the_second.wait(90)
    process.kill()
    process.wait()
    rig.server.requests.clear()
    script(rig, claude="a")
    assert counts(run(rig, "--json", members="claude").json["backtest"]) == {"claude": (2, 2)}
    assert [name_in(request) for request in rig.server.requests] == ["a", "a"]


@pytest.mark.fake
def test_without_a_judge_a_case_is_unfinished_and_its_reviews_are_kept(rig):
    case(rig, "a")
    rig.script(lambda request: Say("Hm.") if is_judging(request) else saying(findings=[found("zero", path="a.py")]))
    assert counts(run(rig, "--json", members="claude", code=1).json["backtest"]) == {"claude": (0, 0)}
    rig.server.requests.clear()
    script(rig)
    assert counts(run(rig, "--json", "--judge", "codex", members="claude").json["backtest"]) == {"claude": (1, 1)}
    assert [request.vendor for request in rig.server.requests] == ["codex"]


@pytest.mark.fake
def test_a_terminal_is_asked_first(rig):
    case(rig, "a")
    program, *args = FAKED_COMMAND
    terminal = pexpect.spawn(program, [*args, "backtest"], cwd=rig.project, env=rig.env, timeout=90)
    terminal.expect("4 calls in all")
    terminal.expect("Make these calls")
    terminal.sendline("n")
    terminal.expect(pexpect.EOF)
    assert rig.server.requests == []


@pytest.mark.fake
def test_its_report_outlasts_the_repository(rig):
    case(rig, "a")
    script(rig, claude="a")
    done = run(rig)
    shutil.rmtree(rig.project / ".git")
    assert "Caught by claude. Missed by codex." in rig.run("sessions", "export", done.id).out


def test_the_interval_and_the_test_agree_with_the_tables():
    assert (interval(0, 10), interval(5, 10), interval(10, 10)) == ([0, 0.278], [0.237, 0.763], [0.722, 1])
    assert (sign_test(0, 0), sign_test(0, 6), sign_test(2, 8)) == (1, 0.0312, 0.1094)


@pytest.mark.fake
def test_a_commit_that_no_review_would_read_is_skipped_and_holds_nothing_up(rig):
    commit(rig, "Mark it", {".gitattributes": "made.py linguist-generated\n"})
    bug, fix = case(rig, "made")
    backtest = run(rig, "--json", "--case", f"{bug}:{fix}").json["backtest"]
    assert ([each["status"] for each in backtest["cases"]], backtest["is_complete"]) == (["skipped"], True)
