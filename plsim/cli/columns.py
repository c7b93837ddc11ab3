"""Which of a file's columns play which role."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from plsim.data.options import ROW_KEYWORDS
from plsim.support.messages import listing, unknown


class Roles(NamedTuple):
    response: str
    keywords: dict[str, list[str]]  # the columns of `weights`, `cluster` and the like
    index_columns: list[str]
    linear_columns: list[str]
    categorical: list[str]


def find(option: str, request: str, names: Sequence[str]) -> str:
    """The column of this name or, failing that, the only one that differs from it in case."""
    if request in names:
        return request
    alike = [name for name in names if name.casefold() == request.casefold()]
    if len(alike) > 1:
        raise ValueError(f"{option}: {request!r} could be any of {listing(alike)}")
    if not alike:
        raise unknown(f"{option} column", request, names)
    return alike[0]


def expand(
    option: str, requests: Sequence[str] | None, names: Sequence[str], skip: Collection[str] = ()
) -> list[str]:
    """The names that comma-separated names and patterns ask for, in the order asked.

    A name that exists is never split or read as a pattern. Patterns pass over `skip`.
    """
    known, free = set(names), [name for name in names if name not in skip]
    folded, found = set(map(str.casefold, names)), []
    for request in requests or ():
        items = [request] if request.casefold() in folded else request.split(",")
        for item in filter(None, map(str.strip, items)):
            if item in known:
                found.append(item)
            elif item.casefold() in folded or not set(item) & set("*?["):
                found.append(find(option, item, names))
            else:
                found += _match(option, item, free)
    return list(dict.fromkeys(found))


def _match(option: str, pattern: str, names: Sequence[str]) -> list[str]:
    for spell in (str, str.casefold):
        if matches := [name for name in names if fnmatchcase(spell(name), spell(pattern))]:
            return matches
    raise ValueError(f"{option}: {pattern!r} matches none of {listing(names)}")


def keyword_columns(arguments: Namespace, names: Sequence[str]) -> dict[str, list[str]]:
    found = {}
    for keyword in ROW_KEYWORDS:
        if isinstance(given := getattr(arguments, keyword, None), str):
            found[keyword] = [find(f"--{keyword}", given, names)]
        elif columns := expand(f"--{keyword}", given, names):
            found[keyword] = columns
    return found


def assign_roles(arguments: Namespace, names: Sequence[str]) -> Roles:
    response = find("--response", arguments.response, names)
    keywords = keyword_columns(arguments, names)
    skip = {response}.union(*keywords.values())
    skip.update(expand("--exclude", arguments.exclude, names))
    # A column that --linear names outright is not for the index's patterns.
    spelled = expand("--linear", _outright(arguments.linear or (), names), names)
    index = expand("--index", arguments.index, names, skip.union(spelled))
    skip.update(index)
    # A smooth column is linear, even if it is the time too.
    smooth = [
        name for name in expand("--smooth", arguments.smooth, names, skip) if name not in index
    ]
    if arguments.linear is None:
        linear = [name for name in names if name not in skip]
    else:
        linear = expand("--linear", arguments.linear, names, skip)
    linear += [name for name in smooth if name not in linear]
    categorical = set(expand("--categorical", arguments.categorical, names))
    coded = [name for name in index + linear if name in categorical]
    return Roles(response, keywords, index, linear, coded)


def _outright(requests: Sequence[str], names: Sequence[str]) -> list[str]:
    folded = set(map(str.casefold, names))
    items = (item.strip() for request in requests for item in (request, *request.split(",")))
    return [item for item in items if item.casefold() in folded]
