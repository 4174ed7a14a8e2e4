"""Bringing a pull request's commits into a clone. Its objects grow, and no ref or file of it changes."""

import contextlib
import shlex
from collections.abc import Sequence

from researchkit.github.gh import GitHubError
from researchkit.github.pulls import Address
from researchkit.process import programs
from researchkit.project.git import Git
from researchkit.text.wording import one_line


def fetch(git: Git, address: Address, commits: Sequence[str]) -> None:
    """With all their history. They are asked for by id, because refs/pull/N/head can lag behind a push."""
    if not git.is_shallow() and all(map(git.commit, commits)):
        return
    complaints = []
    for source in _sources(git, address):
        done = git.fetch(source, commits, settings=_logging_in_with_gh(address))
        if done.code == 0 and all(map(git.commit, commits)):
            return
        complaints.append(one_line(done.stderr.decode(errors="replace"), 300).rstrip("."))
    message = f"The commits of {address.url} cannot be fetched: {next(iter(complaints), 'this clone has no remote')}."
    raise GitHubError(message, f"Run this in a clone of {address.repository}, or name one with --cwd DIR.")


def fetch_if_kept(git: Git, address: Address, commits: Sequence[str]) -> None:
    """GitHub keeps what a forced push replaced, but not for ever."""
    for commit in commits:
        with contextlib.suppress(GitHubError):
            fetch(git, address, [commit])


def _sources(git: Git, address: Address) -> list[str]:
    """The repository's own remote first. A clone of a fork has none, and fetches from the address."""
    urls = {
        name: git.attempt("config", f"remote.{name}.url").text.strip().lower().rstrip("/").removesuffix(".git")
        for name in git.line("remote").split()
    }
    repository = address.repository.lower()
    own = [name for name, url in urls.items() if url.endswith((f"/{repository}", f":{repository}"))]
    is_related = any(url.endswith("/" + repository.partition("/")[2]) for url in urls.values())
    by_address = [f"https://{address.host}/{address.repository}.git"] if is_related else []
    return list(dict.fromkeys([*own, *by_address, *urls]))


def _logging_in_with_gh(address: Address) -> dict[str, str]:
    """After the user's own helpers. A runner's checkout has no credentials of its own."""
    helper = shlex.join([str(programs.find("gh")), "auth", "git-credential"])
    return {f"credential.https://{address.host}.helper": f"!{helper}"}
