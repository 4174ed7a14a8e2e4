"""The lines by which a hidden file is known under another name. A shell's preamble is not among them."""

import re

_SHORTEST = 8  # characters; a shorter line could be in any file
_SETTING = re.compile(r"""(?:export\s+|set\s+)?["']?[\w./@-]+["']?\s*[=:]\s*["']?[^\s$`"'({\[]""")
_NAMES_A_CREDENTIAL = re.compile(r"key|token|secret|pass|pwd|credential|auth|dsn|://[^/]*@", re.IGNORECASE)
_OPAQUE = re.compile(r"(?<![\w+/-])(?=[\w+/-]*\d)(?=[\w+/-]*[A-Za-z])[\w+/-]{20}|\bpassword\s+[^\s$]|[\0\ufffd]")


def long_lines(content: bytes) -> set[str]:
    lines = (line.strip() for line in content.decode(errors="replace").split("\n"))
    return {line for line in lines if len(line) >= _SHORTEST and not line.startswith(("#", "-----"))}


def holds_a_value(line: str) -> bool:
    return bool(_SETTING.match(line) or _OPAQUE.search(line))


def holds_a_credential(line: str) -> bool:
    return bool(_OPAQUE.search(line) or (_SETTING.match(line) and _NAMES_A_CREDENTIAL.search(line)))


def is_plain_code(content: bytes) -> bool:
    """No line is a credential, and most are not settings."""
    lines = long_lines(content)
    is_one_word = len(content.split()) < 2
    if is_one_word or any(map(holds_a_credential, lines)):
        return False
    return 2 * sum(map(holds_a_value, lines)) < len(lines)
