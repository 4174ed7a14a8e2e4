"""What is left out is decided at the base, and by the caller."""

import pytest

from tests.review.panel import INJECTION, SHOP, statuses

CONFIG = ".researchkit/config.toml"
SCRIPT = "#!/bin/bash\nset -euo pipefail\ncd /srv/application\n./restart --gracefully now\n"


def named(review, kind="skipped"):
    return {file["path"]: file["reason"] for file in review["coverage"][kind]}


def sent(panel):
    return "".join(request.text for request in panel.rig.server.requests)


def into_the_base(panel):
    panel.rig.commit()
    panel.rig.git("branch", "--force", "main")


@pytest.mark.parametrize(
    "name", ["app/Controllers/Vendor/Payout.php", "vendor/own.py", "src/is_generated.py", "a.lock"]
)
def test_what_may_be_written_by_hand_is_reviewed(panel, name):
    panel.write(name, "pay_out(everything)\n")
    assert panel.review("--diff")["coverage"]["reviewed"] == 1


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_stray_nul_does_not_make_source_binary(panel, is_committed):
    panel.write("app.js", "const mark = '\0';\neval(input);\n")
    if is_committed:
        panel.rig.commit()
    panel.review()
    assert "+eval(input);" in sent(panel)


def test_the_base_or_a_path_can_have_a_generated_file_reviewed(panel):
    panel.write(".gitattributes", "app.min.js -linguist-generated\n")
    into_the_base(panel)
    panel.write("app.min.js", "one()\n")
    panel.write("uv.lock", "two\n")
    assert named(panel.review()) == {"uv.lock": "generated"}
    assert panel.review("--path", "uv.lock")["coverage"]["reviewed"] == 1


@pytest.mark.parametrize("flags", [[], ["--base", "main"]])
def test_a_change_cannot_hide_its_own_files_and_they_are_not_sent(panel, flags):
    panel.write(CONFIG, 'hide = ["billing/"]\n')
    panel.write("billing/pay.py", "canary()\n")
    panel.rig.commit()
    assert named(panel.review(*flags, code=1), "unreviewed") == {
        "billing/pay.py": "it is hidden, and was not at the base"
    }
    assert "canary" not in sent(panel)


def test_a_change_cannot_unhide_what_the_base_hides(panel):
    panel.write(CONFIG, 'hide = ["billing/"]\n')
    into_the_base(panel)
    panel.write(CONFIG, "hide = []\n")
    panel.write("billing/pay.py", "canary()\n")
    assert named(panel.review())["billing/pay.py"] == "may hold secrets"
    assert "canary" not in sent(panel)


def test_the_review_table_counts_at_the_base_and_the_flags_come_first(panel):
    panel.write(CONFIG, '[review]\nexclude = ["shop.py", "docs/"]\nfail_on = "high"\n')
    panel.script([INJECTION])
    assert panel.review()["gate"] is None
    into_the_base(panel)
    panel.write(CONFIG, '[review]\nexclude = ["*.py"]\nfail_on = "critical"\n')
    for name in ("docs/a.md", "b.py", "lib/c.py"):
        panel.write(name, "x = 1\n")
    panel.script([INJECTION | {"path": "b.py", "line": 1, "severity": "high"}])
    review = panel.review("--exclude", "lib", code=4)
    assert named(review) == {"docs/a.md": "excluded", "lib/c.py": "excluded"}
    assert review["gate"]["fail_on"] == "high"
    panel.run("--fail-on", "critical")


def test_a_misspelt_review_table_is_an_error(panel):
    panel.write(CONFIG, '[review]\nfailon = "high"\n')
    assert "Did you mean fail_on" in panel.run(code=2).err


def test_a_finding_outside_the_paths_waits_until_they_are_dropped(panel):
    panel.write("notes.md", "Notes\n")
    panel.script([INJECTION])
    panel.review()
    panel.script()
    assert statuses(panel.review("--exclude", "shop.py")) == {1: "gone"}
    assert panel.finder_requests == []
    panel.write("notes.md", "More notes\n")
    assert statuses(panel.review()) == {1: "open"}


@pytest.mark.parametrize("old", [".envrc", ".azure/deploy.sh"])
@pytest.mark.parametrize("flags", [[], ["--base", "main"]])
def test_a_script_that_shares_plain_lines_with_a_hidden_file_is_reviewed(panel, old, flags):
    content = SCRIPT if old.endswith(".sh") else "set -euo pipefail\nexport API_TOKEN=canary-1234\n"
    path = panel.write(old, content)
    into_the_base(panel)
    path.unlink()
    panel.write("deploy.sh", SCRIPT)
    panel.rig.commit()
    assert panel.review(*flags)["coverage"]["reviewed"] == 1
    assert "+./restart" in sent(panel)
    assert "canary" not in sent(panel)


def test_source_that_is_held_back_is_no_pass_and_is_never_sent(panel):
    path = panel.write(".env", "DATABASE_PASSWORD=canary-1234\n")
    into_the_base(panel)
    path.rename(path.with_name("settings.py"))
    panel.write("shop.py", SHOP + "# more\n")
    assert list(named(panel.review(code=1), "unreviewed")) == ["settings.py"]
    path.with_name("settings.py").unlink()
    panel.review()
    assert "canary" not in sent(panel)


def test_a_submodule_is_said_not_to_be_covered(panel):
    panel.rig.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    panel.rig.git("commit", "-m", "A library")
    assert "whose files are not covered): library" in panel.run("--base", "main").out


def test_deleting_a_huge_file_is_named_and_passes(panel):
    path = panel.write("data.csv", "1,2,3\n" * 500_000)
    into_the_base(panel)
    path.unlink()
    assert named(panel.review("--fail-on", "low")) == {"data.csv": "too large"}


def test_a_partial_clone_that_once_added_an_example_of_settings_is_reviewed(panel):
    rig = panel.rig
    for name in (".env.example", ".env"):
        panel.write("old.txt", f"An old file of the time of {name}\n" * 5)
        rig.commit()
        (rig.project / "old.txt").unlink()
        panel.write(name, f"SETTING=for {name}\n")
        rig.commit()
    panel.write("new.py", "x = 1\n")
    rig.commit()
    rig.git("config", "uploadpack.allowFilter", "true")
    rig.git("clone", "--filter=blob:none", f"file://{rig.project}", rig.root / "clone")
    assert panel.review("--commit", "HEAD", cwd=rig.root / "clone")["coverage"]["reviewed"] == 1


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.py", "class A:\n    def other(self):\n        FAR\n\n    def own(self):\n", ""),
        ("a.c", "void other(void)\n{\n    FAR;\n}\n\nvoid own(void)\n{\n", "}\n"),
        ("a.ts", "export class A {\n  other(): void {\n    FAR;\n  }\n\n  async own(x: number) {\n", "  }\n}\n"),
    ],
)
def test_an_edit_is_shown_within_its_function(panel, name, before, after):
    body = "".join(f"        step({number});\n" for number in range(12))
    panel.write(name, before + body + after)
    into_the_base(panel)
    panel.write(name, before + body.replace("step(10)", "stumble()") + after)
    panel.review()
    assert "step(0)" in sent(panel)
    assert "FAR" not in sent(panel)
