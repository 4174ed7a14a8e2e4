"""The options of `review`."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, model_validator

from researchkit.errors import ResearchKitError, suggest
from researchkit.modes.options import Flag, FolderOptions, PanelOptions, Paths, SessionOptions, Texts, one_or_more
from researchkit.reviewing.findings import SEVERITIES, Severity

DEFAULT_JOBS = 6


def _severity(name: object) -> str:
    if str(name).lower() not in SEVERITIES:
        raise ResearchKitError(f"{name!r} is not a severity.", suggest(str(name), SEVERITIES))
    return str(name).lower()


def _at_least_one(jobs: int | None) -> int | None:
    if jobs is not None and jobs < 1:
        raise ValueError("Give 1 or more")
    return jobs


Numbers = Annotated[tuple[int | str, ...], BeforeValidator(one_or_more)]  # of findings: 3, "#3" or "3,4"


class ReviewOptions(SessionOptions, PanelOptions, FolderOptions):
    """The question is the focus."""

    base: Annotated[str | None, Flag("Review the commits since the merge base with REF.", "REF")] = None
    diff: Annotated[bool, Flag("Review uncommitted work, untracked files included.")] = False
    staged: Annotated[bool, Flag("Review what is staged.")] = False
    commit: Annotated[str | None, Flag("Review a commit, or a range such as main..HEAD.", "REV")] = None
    pr: Annotated[int | str | None, Flag("Review this pull request on GitHub, through gh.", "NUMBER_OR_URL")] = None
    post: Annotated[bool, Flag("Keep the review on that pull request, as comments.")] = False
    files: Annotated[
        Paths, Flag("Review this whole file: a plan, a design or code; repeatable.", "PATH", ["--file"])
    ] = ()
    paths: Annotated[Paths, Flag("Only this file, folder or glob; repeatable.", "PATH", ["--path"])] = ()
    exclude: Annotated[Paths, Flag("Leave out this file, folder or glob; repeatable.", "PATH")] = ()
    fail_on: Annotated[
        Severity | None,
        BeforeValidator(_severity),
        Flag("Exit 4 on an open finding this grave: critical, high, medium, low.", "SEVERITY"),
    ] = None
    resume: Annotated[bool, Flag("Go on with this branch's review, as by default.", names=["--continue"])] = False
    fresh: Annotated[bool, Flag("Start a new review, without earlier findings and dismissals.")] = False
    quorum: Annotated[int | None, Flag("Go on when N members have reviewed; with fewer it is incomplete.", "N")] = None
    dismiss: Annotated[Numbers, Flag("Set this finding aside in this review; repeatable.", "N")] = ()
    why: Annotated[str | None, Flag("The reason for --dismiss.", "TEXT")] = None
    save: Annotated[bool, Flag("Also write the dismissal to .researchkit/dismissed.toml.")] = False
    reopen: Annotated[Numbers, Flag("Make this finding open again; repeatable.", "N")] = ()
    add: Annotated[Texts, Flag("Add this member to a review that goes on.", "SPEC")] = ()
    drop: Annotated[Texts, Flag("Retire this member from it.", "SEAT")] = ()
    checker: Annotated[
        str | None, Flag("Who checks; by default a member of another vendor than the finder.", "SPEC")
    ] = None
    no_check: Annotated[bool, Flag("Leave the findings unchecked.")] = False
    jobs: Annotated[
        int | None, AfterValidator(_at_least_one), Flag("How many members may run at once; by default 6.", "N")
    ] = None

    @model_validator(mode="before")
    @classmethod
    def _an_address_is_no_focus(cls, given: dict[str, object]) -> dict[str, object]:
        """Or the checkout would be reviewed in the pull request's place, and might pass."""
        question = str(given.get("question") or "").strip()
        if "pr" not in given and re.fullmatch(r"https?://\S+", question):
            return given | {"pr": question, "question": None}
        return given

    @property
    def amends(self) -> bool:
        return bool(self.dismiss or self.reopen or self.save) or self.why is not None
