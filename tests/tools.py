"""Programs that check our output, and a tiny model. They are fetched before the tests leave the network."""

import subprocess
import sys

from researchkit.config.paths import cache_dir

_MULTITOOL = f"@microsoft/sarif-multitool-{sys.platform}"
_PACKAGES = ["@microsoft/jest-sarif@1.0.0-beta.0", f"{_MULTITOOL}@5.7.0"]  # the first has SARIF's JSON schema
_FOLDER = cache_dir() / "pinned" / "sarif-5.7.0"
SARIF_SCHEMA = _FOLDER / "node_modules/@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
SARIF_MULTITOOL = _FOLDER / "node_modules" / _MULTITOOL / "Sarif.Multitool"
_GITHUB_PACKAGES = ["@octokit/openapi@23.0.2", "@octokit/graphql-schema@15.26.1"]
_GITHUB_FOLDER = cache_dir() / "pinned" / "octokit-23.0.2"
GITHUB_REST = _GITHUB_FOLDER / "node_modules/@octokit/openapi/generated/api.github.com.json"
GITHUB_GRAPHQL = _GITHUB_FOLDER / "node_modules/@octokit/graphql-schema/schema.graphql"
SMALL_MODEL = cache_dir() / "pinned" / "SmolLM2-135M-Instruct"


def fetch_model():
    if not (SMALL_MODEL / "complete").exists():
        wanted = ["config.json", "generation_config.json", "*token*.json", "model.safetensors"]
        download = f"import huggingface_hub as hub; hub.snapshot_download('HuggingFaceTB/{SMALL_MODEL.name}', "
        download += f"local_dir={str(SMALL_MODEL)!r}, allow_patterns={wanted!r})"
        subprocess.run([sys.executable, "-c", download], check=True)  # its threads would keep this process online
        (SMALL_MODEL / "complete").touch()


def fetch_validators():
    if not (SARIF_SCHEMA.exists() and SARIF_MULTITOOL.exists()):
        _npm_install(_FOLDER, _PACKAGES)
        SARIF_MULTITOOL.chmod(0o755)


def fetch_githubs_schemas():
    if not (GITHUB_REST.exists() and GITHUB_GRAPHQL.exists()):
        _npm_install(_GITHUB_FOLDER, _GITHUB_PACKAGES)


def _npm_install(folder, packages):
    options = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
    subprocess.run(["npm", "install", *options, *packages], check=True)
