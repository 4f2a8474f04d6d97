import errno
import os
import subprocess
import sys

import pytest

from dimwise.errors import InputError
from dimwise.hosts import replace_file


def write_new(stream):
    stream.write(b"new")


def test_a_link_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    replace_file(link, write_new)
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o640)


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)]
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    def write(stream):
        stream.write(b"half")
        raise failure

    (tmp_path / "out").write_text("old")
    with pytest.raises(raised):
        replace_file(tmp_path / "out", write)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_bad_destinations(tmp_path):
    with pytest.raises(InputError, match="No such file or directory"):
        replace_file(tmp_path / "missing" / "out", write_new)
    with pytest.raises(InputError, match="Is a directory"):
        replace_file(tmp_path, write_new)


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="no /dev/stdout")
def test_standard_output_is_written_in_place(tmp_path):
    (tmp_path / "log").write_text("old ")
    script = "from dimwise.hosts import replace_file; replace_file('/dev/stdout', lambda s: s.write(b'new'))"
    with (tmp_path / "log").open("ab") as log:
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "old new"


@pytest.mark.skipif(sys.platform != "linux", reason="needs files without a name")
def test_a_killed_process_leaves_nothing_behind(tmp_path):
    script = "import os, sys; from dimwise.hosts import replace_file; replace_file(sys.argv[1], lambda s: os.kill(os.getpid(), 9))"
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out"]).returncode == -9
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs files without a name")
def test_a_new_file_never_has_another_name(tmp_path, monkeypatch):
    link, seen = os.link, []
    monkeypatch.setattr(
        os, "link", lambda *paths, **options: (link(*paths, **options), seen.extend(tmp_path.iterdir()))
    )
    replace_file(tmp_path / "out", write_new)
    assert seen == [tmp_path / "out"] and (tmp_path / "out").read_text() == "new"


@pytest.mark.parametrize("lacks", ["link", "open"])
def test_a_file_system_without_links_or_nameless_files(tmp_path, monkeypatch, lacks):
    def refuse(*arguments, **options):
        raise OSError(errno.EOPNOTSUPP, "not supported")

    (tmp_path / "out").write_text("old")
    (tmp_path / "out").chmod(0o640)
    monkeypatch.setattr(os, lacks, refuse)
    replace_file(tmp_path / "out", write_new)
    monkeypatch.undo()
    assert [(path.read_text(), path.stat().st_mode & 0o777) for path in tmp_path.iterdir()] == [("new", 0o640)]
