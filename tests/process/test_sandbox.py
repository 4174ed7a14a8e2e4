from researchkit.process import programs, sandbox
from researchkit.process.sandbox import Confinement
from researchkit.rehearsal.world import put


def test_a_sealed_process_sees_only_what_it_is_given(tmp_path, os_layer):
    for name in ("project/open", "project/.env", "project/keys/a", "project/state/own", "home/private"):
        put(tmp_path / name, f"{name}\n")
    project = tmp_path / "project"
    rules = Confinement([project], [project / "state"], [project / ".env", project / "keys"], sealed=True)
    script = "cat open .env keys/a state/own ../home/private; touch new keys/new state/new"
    done = programs.capture(sandbox.probe().wrap(["/bin/sh", "-c", script], rules, project))
    assert done.text.split() == ["project/open", "project/state/own"]
    assert list(tmp_path.rglob("new")) == [project / "state/new"]


def test_a_seatbelt_profile_puts_deeper_rules_last_and_quotes_paths(tmp_path):
    project = put(tmp_path / 'a "b"/state/x', "").parents[1]
    rules = sandbox.seatbelt_profile(Confinement([project], [project / "state"])).split("\n")
    assert rules[-2].startswith("(deny file-write*")
    assert rules[-2].endswith('a \\"b\\""))')
    assert rules[-1].startswith("(allow file-read-data file-write*")
