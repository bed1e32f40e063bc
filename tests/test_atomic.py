import os
import stat

import pytest

from combiner.atomic import atomic_path


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_write_leaves_only_the_old_file(tmp_path, failure):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(failure), atomic_path(path) as temporary:
        temporary.write_text("ha")
        raise failure
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_a_link_and_the_permissions_survive(tmp_path):
    path, link = tmp_path / "out.csv", tmp_path / "link.csv"
    path.write_text("old")
    path.chmod(0o600)
    link.symlink_to(path)
    with atomic_path(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink()
    assert path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_pipe_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with atomic_path(pipe) as temporary:
        assert temporary == pipe
    assert pipe.is_fifo()


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder"), atomic_path(tmp_path / "no" / "a.csv"):
        pass


@pytest.mark.parametrize("through_link", [False, True])
def test_an_open_stream_is_added_to_completely_or_not_at_all(tmp_path, through_link):
    (log := tmp_path / "log").write_text("old ")
    with log.open("a") as stream:
        path = f"/dev/fd/{stream.fileno()}"
        if through_link:
            (tmp_path / "link").symlink_to(path)
            path = tmp_path / "link"
        with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary:
            temporary.write_text("ha")
            raise KeyboardInterrupt
        with atomic_path(path) as temporary:
            temporary.write_text("new")
    assert log.read_text() == "old new"
