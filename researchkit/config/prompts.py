"""The prompts in `presets/prompts/`, and the framing of the material that goes into them."""

import html
from functools import cache
from string import Template

from researchkit.config.paths import bundled_dir


@cache
def _template(name: str) -> Template:
    return Template((bundled_dir() / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip())


def prompt(name: str, /, **values: object) -> str:
    return _template(name).substitute(values)


def tagged(tag: str, body: str, /, **attributes: object) -> str:
    """Wrap `body`, unchanged, in a tag that the body cannot close."""
    while f"</{tag}>" in body:
        tag += "_"
    named = "".join(f' {key}="{html.escape(str(value))}"' for key, value in attributes.items())
    return f"<{tag}{named}>\n{body.removesuffix(chr(10))}\n</{tag}>"


def paragraphs(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part)
