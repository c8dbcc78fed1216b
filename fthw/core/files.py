"""Writing files so that a failure leaves nothing half done."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .errors import InputError

PathLike = str | os.PathLike[str]


def require_replaceable(path: PathLike, what: str, is_ours: Callable[[Path], bool]) -> None:
    """Refuse, before any work, a path that cannot be written or that holds a file of the user's."""
    path = Path(path)
    if not is_writable(folder := path.resolve().parent):
        raise InputError(f"cannot write {path}: {folder} is not a folder that you can write to")
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
        raise InputError(f"{path} exists and is not {what}; it was left as it is")


def is_writable(folder: Path) -> bool:
    """Whether files can be made in this folder, which need not exist yet."""
    nearest = next(each for each in (folder, *folder.resolve().parents) if each.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def starts_with(*starts: bytes) -> Callable[[Path], bool]:
    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(max(map(len, starts))).startswith(starts)

    return test


def contains(mark: str) -> Callable[[Path], bool]:
    return lambda path: mark.encode() in path.read_bytes()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it exists and is not a file")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write every file, or none of them."""
    with ExitStack() as stack:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            stack.enter_context(replacing(path)).write_bytes(data)
