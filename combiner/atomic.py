"""Write a file completely or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary file that replaces `path` once the block has succeeded.

    After any failure, Ctrl-C included, the old file is intact and the temporary one is gone.

    Parameters
    ----------
    path : path-like
        The file to write. A symbolic link is followed, and an old file's permissions are kept.
        What an open stream such as /dev/stdout leads to is added to, and never replaced.

    Yields
    ------
    Path
        An empty file with the extension of `path`, for writers that go by it.
    """
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write.")
    if Path(path).exists() and not Path(path).is_file():
        # A device or a pipe, such as /dev/null, must be written to and never replaced.
        yield Path(path)
        return
    if (descriptor := named_descriptor(path)) is not None:
        with TemporaryDirectory() as folder:
            (draft := Path(folder, f"draft{Path(path).suffix}")).touch()
            yield draft
            # Opening the path anew would empty the file, even if the shell opened it with >>.
            with draft.open("rb") as source, open(descriptor, "wb", closefd=False) as sink:
                shutil.copyfileobj(source, sink)
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    temporary = target.with_name(f".{secrets.token_hex(6)}{Path(path).suffix}")
    temporary.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def named_descriptor(path: str | os.PathLike[str]) -> int | None:
    """Return the open file descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    step = Path(path)
    while step.exists():  # A loop of links does not.
        if step.parent.resolve() == Path("/dev/fd").resolve():
            return int(step.name)
        if not step.is_symlink():
            break
        step = step.parent / step.readlink()
    return None
