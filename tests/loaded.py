"""What `forking.py` loads once, so that no command has to."""

import gc
import importlib
import pkgutil

from pydantic import BaseModel

import researchkit
from researchkit.config import prompts

for module in pkgutil.walk_packages(researchkit.__path__, "researchkit."):
    if module.name.split(".")[1] not in ("__main__", "api_member", "mcp"):
        importlib.import_module(module.name)
importlib.import_module("tests.model.fake_cli")


def _build(model):
    for inner in model.__subclasses__():
        if inner.__module__.startswith("researchkit."):
            inner.model_rebuild()
        _build(inner)


_build(BaseModel)
for name in prompts._templates().list_templates():
    prompts._templates().get_template(name)
gc.freeze()
