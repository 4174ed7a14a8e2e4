from researchkit.drill.world import put
from researchkit.process import programs, sandbox
from researchkit.process.sandbox import Confinement


def test_a_hidden_folder_shows_only_what_is_given_back(tmp_path, os_layer):
    for name in ("project/code", "project/ca.pem", "project/state/own"):
        put(tmp_path / name, f"{name}\n")
    project = tmp_path / "project"
    rules = Confinement(hidden=[project], read_only=[project / "ca.pem"], writable=[project / "state"])
    script = "cd project; cat code ca.pem state/own; touch new state/new; echo x > ca.pem"
    done = programs.capture(sandbox.probe().wrap(["/bin/sh", "-c", script], rules, tmp_path), cwd=tmp_path)
    assert done.text.split() == ["project/ca.pem", "project/state/own"]
    assert list(tmp_path.rglob("new")) == [project / "state/new"]
    assert (project / "ca.pem").read_text() == "project/ca.pem\n"


def test_a_seatbelt_profile_puts_deeper_rules_last_and_quotes_paths(tmp_path):
    project = put(tmp_path / 'a "b"/state/x', "").parents[1]
    rules = sandbox.seatbelt_profile(Confinement(hidden=[project], writable=[project / "state"])).split("\n")
    assert rules[2].startswith("(deny file-read-data file-write*")
    assert rules[2].endswith('a \\"b\\""))')
    assert rules[3].startswith("(allow file-read-data file-write*")


def test_ubuntus_limit_on_namespaces_is_named_with_its_fix():
    cause, fix = sandbox.diagnose("bwrap", "bwrap: setting up uid map: Permission denied")
    assert "AppArmor" in cause
    assert "bwrap-userns-restrict" in fix
