"""The prompts, which are Jinja templates in `presets/prompts/`, and the framing of the material in them."""

import html
from functools import cache

import jinja2

from researchkit.config.paths import bundled_dir


def prompt(name: str, /, **values: object) -> str:
    return _templates().get_template(f"{name}.md").render(values).strip()


def tagged(tag: str, body: str, /, **attributes: object) -> str:
    """Wrap `body`, unchanged, in a tag that the body cannot close."""
    while f"</{tag}>" in body:
        tag += "_"
    named = "".join(f' {key}="{html.escape(str(value))}"' for key, value in attributes.items())
    return f"<{tag}{named}>\n{body.removesuffix(chr(10))}\n</{tag}>"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(bundled_dir() / "prompts"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    templates.filters["tagged"] = lambda body, tag, **attributes: tagged(tag, body, **attributes)
    return templates
