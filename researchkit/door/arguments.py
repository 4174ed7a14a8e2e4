"""What each tool takes. Models know these tools under many vendors' spellings, and all of those are understood."""

from typing import Annotated, Any

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, model_validator

_MOST = 10**9
Count = Annotated[int, AfterValidator(lambda value: min(max(value, 0), _MOST))]


def _also(*names: str) -> AliasChoices:
    return AliasChoices(*names)


_PATH = _also(
    *("path", "file_path", "filePath", "file", "filename", "target_file", "absolute_path"),
    *("dir_path", "directory", "dir", "target_directory"),
)
_PATTERN = _also("pattern", "query", "regex", "glob_pattern")
_LIMIT = _also("limit", "head_limit", "max_results", "max_count", "n_lines", "count", "n")
_REVISION = _also("revision", "rev", "ref", "commit", "sha", "hash", "range")
_FIRST_LINE = _also("offset", "start_line", "line_offset", "start", "line")
_LAST_LINE = _also("end_line", "end")


class Arguments(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        """Models send null or "" for what they do not mean to set."""
        return {name: value for name, value in given.items() if value is not None and value != ""}


class Read(Arguments):
    path: str = Field(validation_alias=_PATH)
    offset: Annotated[int, Field(ge=-_MOST, le=_MOST)] = Field(1, validation_alias=_FIRST_LINE)
    limit: Count = Field(0, validation_alias=_LIMIT)
    end_line: Count = Field(0, validation_alias=_LAST_LINE)
    column: Count = 1


class Glob(Arguments):
    pattern: str = Field("*", validation_alias=_also("pattern", "glob", "glob_pattern", "query"))
    path: str = Field("", validation_alias=_PATH)
    offset: Count = 0
    limit: Count = Field(0, validation_alias=_LIMIT)


class Grep(Arguments):
    pattern: str = Field(validation_alias=_PATTERN)
    path: str = Field("", validation_alias=_PATH)
    glob: str = Field("", validation_alias=_also("glob", "include", "include_pattern", "file_pattern"))
    exclude: str = Field("", validation_alias=_also("exclude", "exclude_pattern"))
    type: str = ""
    ignore_case: bool = Field(False, validation_alias=_also("ignore_case", "-i", "case_insensitive", "ignoreCase"))
    case_sensitive: bool = True
    literal: bool = Field(False, validation_alias=_also("literal", "fixed_strings", "-F"))
    context: Count = Field(0, validation_alias=_also("context", "-C", "context_lines"))
    before: Count = Field(0, validation_alias=_also("before", "-B"))
    after: Count = Field(0, validation_alias=_also("after", "-A"))
    files_only: bool = Field(False, validation_alias=_also("files_only", "names_only", "-l"))
    output_mode: str = "content"
    multiline: bool = False
    offset: Count = 0
    limit: Count = Field(0, validation_alias=_LIMIT)


class Log(Arguments):
    path: str = Field("", validation_alias=_PATH)
    revision: str = Field("", validation_alias=_REVISION)
    search: str = Field("", validation_alias=_also("search", "grep", "query", "pattern"))
    author: str = ""
    since: str = Field("", validation_alias=_also("since", "after"))
    until: str = Field("", validation_alias=_also("until", "before"))
    offset: Count = Field(0, validation_alias=_also("offset", "skip"))
    limit: Count = Field(0, validation_alias=_LIMIT)


class Blame(Arguments):
    path: str = Field(validation_alias=_PATH)
    revision: str = Field("", validation_alias=_REVISION)
    offset: Count = Field(1, validation_alias=_FIRST_LINE)
    limit: Count = Field(0, validation_alias=_LIMIT)
    end_line: Count = Field(0, validation_alias=_LAST_LINE)


class Show(Arguments):
    revision: str = Field("HEAD", validation_alias=_REVISION)
    message_only: bool = Field(False, validation_alias=_also("message_only", "no_patch"))
    path: str = Field("", validation_alias=_PATH)
    offset: Count = Field(1, validation_alias=_FIRST_LINE)
    limit: Count = Field(0, validation_alias=_LIMIT)
