"""Credentials inside ordinary files reach no member. None here is real, and each is put together when it is needed."""

import base64
import json
import random
import string

import pytest

from researchkit.config.vendors import data
from researchkit.drill.world import put
from researchkit.project import contents, masking
from researchkit.project.diff.attachment import collect
from tests.door.calling import Caller
from tests.review.panel import Panel, found
from tests.rig import tree_of

CHANCE = random.Random(1)


def noise(length, letters=string.ascii_letters + string.digits):
    return "".join(CHANCE.choices(letters, k=length))


HEX = "0123456789abcdef"
UPPER = string.ascii_uppercase + "234567"
# What stands before the random part of each kind, and that part.
TOKENS = {
    "Anthropic key": ("sk-" + "ant-api03-", noise(95)),
    "OpenRouter key": ("sk-" + "or-v1-", noise(64, HEX)),
    "OpenAI key": ("sk-" + "proj-", noise(120)),
    "Google key": ("AI" + "za", noise(35)),
    "Google client secret": ("GOCSPX" + "-", noise(28)),
    "Google access token": ("ya29" + ".", noise(120)),
    "xAI key": ("xai" + "-", noise(80)),
    "Groq key": ("gsk" + "_", noise(52)),
    "Hugging Face token": ("hf" + "_", noise(34)),
    "GitHub token": ("ghp" + "_", noise(36)),
    "GitLab token": ("glpat" + "-", noise(20)),
    "AWS access key": ("AK" + "IA", noise(16, UPPER)),
    "AWS secret key": ("aws_secret_access_key = ", noise(40)),
    "Azure storage key": ("AccountKey=", noise(86) + "=="),
    "Slack token": ("xox" + "b-123456789-", noise(24)),
    "Slack webhook": ("https://hooks.slack.com/services/T01/B02/", noise(24)),
    "Stripe key": ("sk" + "_live_", noise(24)),
    "Stripe webhook secret": ("whsec" + "_", noise(32)),
    "SendGrid key": ("SG" + f".{noise(22)}.", noise(43)),
    "Shopify token": ("shpat" + "_", noise(32, HEX)),
    "DigitalOcean token": ("dop" + "_v1_", noise(64, HEX)),
    "npm token": ("npm" + "_", noise(36)),
    "PyPI token": ("pypi" + "-AgE", noise(90)),
    "age key": ("AGE-SECRET" + "-KEY-1", noise(58, UPPER)),
    "JSON Web Token": (f"eyJ{noise(20)}.eyJ{noise(40)}.", noise(43)),
}
TOKEN = "".join(TOKENS["GitHub token"])
KEY_LINES = base64.encodebytes(CHANCE.randbytes(57 * 12 + 8)).decode().split()
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))
KEY = "\n".join([BEGIN, *KEY_LINES, END])
SETTINGS = f'TOKEN = "{TOKEN}"\nKEY = """\\\n{KEY}\n"""\nDEBUG = False\n'


def leaked(text):
    return [secret for secret in (TOKEN, *KEY_LINES) if secret[4:12] in text]


@pytest.mark.parametrize("kind", data("secrets")["tokens"])
@pytest.mark.parametrize("line", ['x = "{}"', "{}", '"a\\n{}"'])
def test_each_kind_is_masked_and_named(kind, line):
    prefix, secret = TOKENS[kind]
    masked = masking.masked(line.format(prefix + secret))
    assert secret[:8] not in masked
    assert secret[-8:] not in masked
    assert masked.endswith(f"[masked: {kind}]" + line.partition("{}")[2])


@pytest.mark.parametrize(
    "text",
    [
        KEY,
        KEY.replace("\n", "\r\n"),
        json.dumps({"private_key": KEY}),
        json.dumps(KEY).replace("/", "\\/"),
        "key: |\n  " + KEY.replace("\n", "\n  "),
        "".join(f'    pem.append("{line}\\n");\n' for line in KEY.split("\n")),
        KEY.replace(BEGIN, f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{noise(32, HEX)}\n"),
        KEY.replace("RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"),
        "\n".join([BEGIN, *KEY_LINES[:3], "..."]),
        "\n".join([BEGIN, KEY_LINES[-1], END]),
    ],
)
def test_a_private_key_is_masked_however_it_is_written_and_no_line_moves(text):
    masked = masking.masked(f"{text}\nafterwards = 1\n")
    assert leaked(masked.replace("\\/", "/")) == []
    assert "[masked: private key]" in masked
    assert masked.split("\n").index("afterwards = 1") == text.count("\n") + 1


@pytest.mark.parametrize(
    "text",
    [
        f'if pem.startswith("{BEGIN}"):\n    return parsePkcs8PrivateKeyFromPem(pem.split("{END}")[0])',
        KEY.replace("RSA PRIVATE KEY", "CERTIFICATE"),
        f'digest = "{noise(64, HEX)}"; password = "{noise(40)}"; task-{noise(40)}',
        'prefix = "sk-ant-"; example = "ghp_xxxx"; class="sk-fading-circle-with-a-rather-long-name"',
    ],
)
def test_what_is_not_unmistakable_is_left(text):
    assert masking.masked(text) == text


@pytest.fixture
def committed(rig, home):
    put(rig.project / "settings.py", SETTINGS)
    rig.commit(f"Use {TOKEN}")
    return rig


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read", {"path": "settings.py"}),
        ("read", {"path": "settings.py", "offset": 6, "limit": 2}),
        ("grep", {"pattern": "."}),
        ("grep", {"pattern": "masked"}),
        ("grep", {"pattern": "DEBUG", "path": "settings.py", "context": 9}),
        ("blame", {"path": "settings.py", "offset": 6}),
        ("show", {"revision": "HEAD"}),
        ("show", {"revision": "HEAD:settings.py"}),
        ("log", {}),
    ],
)
def test_no_tool_gives_one(committed, tool, arguments):
    reply = Caller(tree_of(committed.project))(tool, **arguments)
    assert leaked(reply) == []
    assert "[masked: " in reply


def test_a_search_cannot_tell_its_letters(committed):
    assert Caller(tree_of(committed.project))("grep", pattern=TOKEN[:9], files_only=True) == "No match."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_key_in_a_file_too_large_to_hold_is_masked_across_its_pieces(project, encoding):
    filler = "#" * 99 + "\n"
    before = filler * (contents._PIECE // len(filler) - 3)
    (project / "big.log").write_text(before + SETTINGS + filler * 90_000, encoding=encoding)
    reply = Caller(tree_of(project))("read", path="big.log", offset=before.count("\n"), limit=30)
    assert leaked(reply) == []
    assert "DEBUG = False" in reply


@pytest.mark.parametrize(("old", "new"), [("False", "True"), (KEY_LINES[6], KEY_LINES[6][::-1]), (SETTINGS, "")])
def test_a_diff_masks_the_lines_of_a_key_whose_beginning_it_does_not_show(committed, old, new):
    put(committed.project / "settings.py", SETTINGS.replace(old, new))
    put(committed.project / "new.py", f"OTHER = '{TOKEN}'\n")
    diff = collect(tree_of(committed.project), None, uncommitted=True).text
    assert leaked(diff) == []
    assert KEY_LINES[6][::-1] not in diff
    assert "[masked: private key]" in diff


@pytest.mark.parametrize("unhide", [None, "settings.py", "/*.py"])
def test_a_review_and_an_attachment_are_masked_unless_the_user_unhides_the_path(rig, unhide):
    rig.fake_clis(others=[])
    rig.configure('sandbox = "off"' + (f'\nunhide = ["{unhide}"]' if unhide else ""))
    panel = Panel(rig, "claude:one")
    panel.write("settings.py", SETTINGS)
    panel.script([found("A token is committed", 1, path="settings.py")])
    report = panel.run().out
    attached = rig.run("advise", "q", "--context-file", "settings.py", "--harnesses", "claude:one")
    texts = [report, *(request.text for request in rig.server.requests)]
    assert [bool(leaked(text)) for text in texts] == [bool(unhide)] * 4
    assert ("are masked" in attached.err) is not bool(unhide)
