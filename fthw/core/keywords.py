"""Naming an unknown keyword in one line, for every public function and class."""

import difflib
import functools
import inspect
import re
from collections.abc import Callable, Collection
from typing import Any

from .errors import InputError


class KeywordError(InputError, TypeError):
    """Also a `TypeError`, as Python's own is."""


def unknown_keyword(owner: str, name: str, known: Collection[str]) -> KeywordError:
    close = difflib.get_close_matches(name, known, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"it takes {', '.join(known) or 'none'}"
    return KeywordError(f"{owner} has no keyword {name!r}; {hint}")


def with_keywords_checked(public: Any) -> Any:
    """A function, wrapped; or a class, with its constructor wrapped in place."""
    if not isinstance(public, type):
        checked = _checked(public, public.__name__)
        checked.__module__ = "fthw"  # where pickle finds this very object
        return checked
    if "__init__" in vars(public):
        public.__init__ = _checked(public.__init__, public.__name__)
    return public


def _checked(function: Callable[..., Any], owner: str) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except TypeError as error:
            found = re.search(r"unexpected keyword argument '(\w+)'", str(error))
            if not found or found[1] not in kwargs:
                raise
            taken = inspect.signature(function).parameters.values()
            known = [x.name for x in taken if x.kind != x.VAR_KEYWORD and x.name != "self"]
            if found[1] in known:  # the mistake is in a call further in
                raise
            raise unknown_keyword(owner, found[1], known) from None

    return call
