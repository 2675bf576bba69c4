"""Reads a plan or scenario, by name or by path, into its checked type."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from lullwatch_models.errors import InputError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 8

T = TypeVar("T")


def built_in_names(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("*.toml"))


def locate(name: str, folder: Path, what: str) -> Path:
    """The built-in file of this name in `folder`, or else the user's file at this path."""
    names = built_in_names(folder)
    if name.lower() in names:
        return folder / f"{name.lower()}.toml"
    if name and Path(name).exists():
        return Path(name)
    raise InputError(
        f"There is no {what} named {name!r}, and no such file.",
        f"Give the path of a TOML file, or one of: {', '.join(names)}.",
    )


def load(path: Path, kind: type[T], what: str) -> T:
    subject = f"The {what} {path}"
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{subject} is over {MAX_BYTES // 1024} KiB.", "Check the path.")
        table = _lower_case(tomllib.loads(data.decode("utf-8-sig")), MAX_DEPTH)
    except OSError as error:
        raise InputError(
            f"{subject} can't be read: {error.strerror}.", "Check the path."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{subject} is not UTF-8 text.", "Save it as UTF-8.") from error
    except RecursionError as error:
        raise InputError(f"{subject} nests over {MAX_DEPTH} deep.", "Flatten it.") from error
    except ValueError as error:
        raise InputError(
            f"{subject} is not valid TOML: {error}.",
            "Write each line as `key = value`, with a point for decimals and `#` before a comment.",
        ) from error

    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        problem = str(error).replace("`$.", "`").replace(" | null", "")
        problem = problem.replace("Object contains unknown field", "unknown key")
        problem = problem.replace("Object missing required field", "missing key")
        raise InputError(f"{subject} has an error: {problem}.", _fix(problem, kind)) from error


def _lower_case(value: Any, depth: int) -> Any:
    if depth < 0:
        raise RecursionError
    if isinstance(value, list):
        return [_lower_case(item, depth - 1) for item in value]
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, item in value.items():
        if key.lower() in table:
            raise ValueError(f"the key {key!r} is there twice")
        is_tag = key.lower() == "kind" and isinstance(item, str)
        table[key.lower()] = item.lower() if is_tag else _lower_case(item, depth - 1)
    return table


def _fix(problem: str, kind: type) -> str:
    unknown = re.match("unknown key `(.*?)`", problem)
    if not unknown:
        return "Correct it and try again."
    tables = msgspec.json.schema_components([kind])[1].values()
    keys = {key for table in tables for key in table["properties"]}
    if unknown[1] in keys:
        return "It belongs elsewhere: a key under a `[heading]` is part of that table."
    close = difflib.get_close_matches(unknown[1], keys, n=1)
    return f"Did you mean `{close[0]}`?" if close else "Remove it."
