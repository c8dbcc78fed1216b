"""Fault-tolerant neural networks for FPGAs, with the exact effect of every failed bit."""

from typing import TYPE_CHECKING

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi and imported on first use, which keeps start-up short.
if not TYPE_CHECKING:
    _load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

    def __getattr__(name: str) -> object:
        from .core.keywords import with_keywords_checked

        globals()[name] = with_keywords_checked(_load(name))
        return globals()[name]
