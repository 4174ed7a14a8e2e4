import pytest

from researchkit.config import members
from researchkit.config.members import Member
from researchkit.config.presets import Choice
from researchkit.config.settings import load_settings
from researchkit.config.vendors import same_model
from researchkit.drill.world import put
from researchkit.engine import seating
from researchkit.errors import ResearchKitError
from researchkit.project.secrets import Secrets
from researchkit.text import decoding

PROSE = "# Café “naïve” — 5 €\n\nÜber die Größe der Straße läßt sich streiten.\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_is_the_same_however_it_was_saved(encoding, ending):
    assert decoding.decode(PROSE.replace("\n", ending).encode(encoding)) == (
        PROSE,
        "Windows-1252" if encoding == "cp1252" else None,
    )


def test_another_script_in_a_legacy_encoding_is_guessed():
    prose = "Повторные попытки никогда не заканчиваются, и вызывающая сторона зависает навсегда."
    assert decoding.decode(prose.encode("cp1251")) == (prose, "Windows-1251")


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\0" * 64, bytes(range(1, 256))])
def test_binary_is_not_text(data):
    assert decoding.decode(data) is None


@pytest.mark.parametrize(
    ("spec", "member"),
    [
        ("KimiCLI:kimi-code/k3", Member("kimi", "kimi-code/k3")),
        ("claude:opus[1m]@XHIGH", Member("claude", "opus[1m]", "xhigh")),
        ("codex:qwen3:8b@ultra", Member("codex", "qwen3:8b", "max")),
        ("claude:claude-opus-5@20260101", Member("claude", "claude-opus-5@20260101")),
    ],
)
def test_specs(spec, member):
    assert members.parse(spec) == member


@pytest.mark.parametrize("spec", ["claude:", "claude@", "claude:--tools", "grok@max"])
def test_bad_specs(spec):
    with pytest.raises(ResearchKitError):
        members.parse(spec)


@pytest.mark.parametrize(
    ("asked", "reported", "same"),
    [
        ("opus[1m]", "claude-opus-5-6", True),
        ("us.anthropic.claude-opus-5-6-v1:0", "claude-opus-5-6-20261001", True),
        ("gemini-3.1-pro-preview", "gemini-3.1-pro-preview-customtools", True),
        ("claude-fable-5", "claude-fable-5-2", False),
        ("fable", "claude-opus-5-6", False),
        ("flash", "gemini-3.5-flash-lite", False),
    ],
)
def test_whether_the_model_that_answered_is_the_one_asked_for(asked, reported, same):
    assert same_model(asked, reported) is same


def chosen(project, **choice):
    return [str(member) for member in seating.choose_seats(Choice(**choice), project).join]


def test_a_projects_preset_must_be_named_and_never_replaces_a_built_in(project, home):
    for name in ("default", "mine"):
        put(project / f".researchkit/presets/{name}.toml", 'members = ["kimi"]')
    assert chosen(project) == chosen(project, preset="default") == ["claude", "codex", "gemini"]
    put(home / ".config/researchkit/presets/mine.toml", "").write_bytes('members = ["grok"]\r\n'.encode("utf-16"))
    put(home / ".config/researchkit/config.toml", '\ufeffpreset = "mine"\nflagships = ["grok:grok-9"]')
    assert chosen(project) == ["grok"]
    assert chosen(project, preset="mine") == ["kimi"]
    assert chosen(project, flagship=True) == ["grok:grok-9@xhigh"]


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("timeot = 5", "Did you mean timeout?"),
        ("timeout = -1", "greater than 0"),
        ('hide = "x"', "list"),
        ('hide = ["!.env"]', "does not start with !"),
        ('hide = ["x\\r!.env"]', "one line"),
        ('hide = ["[z-a]"]', "Mend the pattern"),
        ('unhide = [".evn"]', "Did you mean .env?"),
        ('prefer_api_key = ["grock"]', "Did you mean grok?"),
        ('hide = ["key[[:digit:]]"]', "as [0-9]"),
        ('allow_unconfined = ["grok"]', "Remove it."),
        ("sandbox = ", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_explained(home, config, words):
    put(home / ".config/researchkit/config.toml", config)
    with pytest.raises(ResearchKitError) as raised:
        load_settings()
    assert words in str(raised.value)


def test_a_project_cannot_unhide_by_negation(project):
    put(project / ".researchkit/config.toml", 'hide = ["!.env"]')
    with pytest.raises(ResearchKitError):
        Secrets.of([project], load_settings())


def test_the_flag_beats_the_environment_which_beats_the_config(home, monkeypatch):
    assert load_settings().call_timeout(None) == 1800
    put(home / ".config/researchkit/config.toml", "timeout = 3")
    assert load_settings().call_timeout(None) == 3
    monkeypatch.setenv("RESEARCHKIT_CLI_TIMEOUT", "2")
    assert load_settings().call_timeout(None) == 2
    assert load_settings().call_timeout(1) == 1


def test_what_a_repository_hides_is_hidden_from_its_subfolders(project):
    for name in (".git/HEAD", "sub/private.txt", "sub/deep/a.csv", "sub/open.txt"):
        put(project / name, "x")
    put(project / ".researchkit/config.toml", 'hide = ["/sub/private.txt", "*.csv"]')
    found = Secrets.of([project / "sub"], load_settings()).found()
    assert found == [project / "sub/deep/a.csv", project / "sub/private.txt"]


def test_a_projects_other_keys_are_ignored_with_a_notice_but_a_misspelt_hide_is_an_error(project):
    put(project / ".researchkit/config.toml", 'fail_on = "high"\nunhide = ["*"]\nhide = ["a"]\n[review]\nx = 1')
    secrets = Secrets.of([project], load_settings())
    assert secrets.names(project / "a")
    assert secrets.notices[0].startswith("Ignored fail_on, unhide in ")
    put(project / ".researchkit/config.toml", 'hdie = ["a"]')
    with pytest.raises(ResearchKitError, match="Did you mean hide"):
        Secrets.of([project], load_settings())
