"""A file reads the same through every tool, and a search says what it could not look at."""

import pytest

from researchkit.drill.world import put
from researchkit.project.citing import citations
from researchkit.project.diff.attachment import collect
from tests.door.calling import Caller
from tests.rig import tree_of


@pytest.mark.parametrize(
    ("encoding", "comment"),
    [("gbk", "重试次数"), ("shift_jis", "合計を計算"), ("cp949", "합계 계산"), ("cp1251", "сумма")],
)
def test_one_short_comment_in_a_legacy_encoding_is_the_same_everywhere(rig, home, encoding, comment):
    source = f"import os\n\n\ndef total(x):\n    return x + 1  # {comment}\n"
    (rig.project / "größe.py").write_bytes(source.encode(encoding))
    untracked = collect(tree_of(rig.project), None, uncommitted=True).text
    rig.commit()
    (rig.project / "größe.py").write_bytes(f"{source}LIMIT = 2\n".encode(encoding))
    door = Caller(tree_of(rig.project))
    texts = [untracked, collect(tree_of(rig.project), None, uncommitted=True).text, door("grep", pattern=comment)]
    texts += [door("show", revision=revision) for revision in ("HEAD", "HEAD:größe.py")]
    texts += [door(tool, path="größe.py") for tool in ("read", "blame")]
    assert [text for text in texts if comment not in text] == []
    assert "b/größe.py" in texts[1]


def test_a_sparse_checkout_says_what_is_absent(rig, home):
    put(rig.project / "here/a.py", "x = 1\n")
    put(rig.project / "away/b.py", "needle = 1\n")
    rig.commit()
    assert "absent" not in Caller(tree_of(rig.project))("grep", pattern="nothing")
    rig.git("sparse-checkout", "set", "here")
    door = Caller(tree_of(rig.project))
    for reply in (door("grep", pattern="needle"), door("glob", pattern="b.py")):
        assert "absent from this checkout: 1 tracked path, such as away/b.py" in reply
    assert door("grep", pattern="needle", path="here") == "No match."
    assert "not in this checkout" in door.refusal("grep", pattern="needle", path="away")
    assert "not in this checkout" in door.refusal("read", path="away/b.py")
    assert "needle" in door("show", revision="HEAD:away/b.py")
    assert [each.is_sure for each in citations.check("away/b.py:1", tree_of(rig.project))] == [False]
