"""Which of a file's columns play which role."""

from argparse import Namespace
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from plsim.cli.files import LAYOUT_HINT
from plsim.support.messages import listing, unknown


class Roles(NamedTuple):
    index_columns: list[str]
    linear_columns: list[str]
    categorical: list[str]


def expand(
    option: str, requests: Sequence[str] | None, names: Sequence[str], skip: Collection[str] = ()
) -> list[str]:
    """The names that comma-separated names and patterns ask for, in the order asked.

    A name that exists is never split or read as a pattern. Patterns pass over `skip`.
    """
    known, free = set(names), [name for name in names if name not in skip]
    found = []
    for request in requests or ():
        for item in [request] if request in known else filter(None, request.split(",")):
            item = item.strip()
            matches = [item] if item in known else [n for n in free if fnmatchcase(n, item)]
            if not matches:
                if set(item) & set("*?"):
                    raise ValueError(f"{option}: {item!r} matches none of {listing(free)}")
                raise unknown(f"{option} column", item, names)
            found += matches
    return list(dict.fromkeys(found))


def assign_roles(arguments: Namespace, names: Sequence[str]) -> Roles:
    if arguments.response not in names:
        error = unknown("--response column", arguments.response, names)
        raise ValueError(f"{error} ({LAYOUT_HINT})")
    for option, name in (("--weights", arguments.weights), ("--cluster", arguments.cluster)):
        if name is not None and name not in names:
            raise unknown(f"{option} column", name, names)
    skip = {arguments.response, arguments.weights, arguments.cluster}
    skip.update(expand("--exclude", arguments.exclude, names))
    # A column that --linear names outright is not for the index's patterns.
    spelled = {item for request in arguments.linear or () for item in request.split(",")}
    index = expand("--index", arguments.index, names, skip | spelled)
    skip.update(index)
    if arguments.linear is None:
        linear = [name for name in names if name not in skip]
    else:
        linear = expand("--linear", arguments.linear, names, skip)
    categorical = set(expand("--categorical", arguments.categorical, names))
    return Roles(index, linear, [name for name in index + linear if name in categorical])
