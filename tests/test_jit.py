"""Where compiled code is kept."""

import os
from pathlib import Path

import pytest

from patchica.common import jit


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="needs POSIX permissions")
def test_without_a_home_only_a_private_temporary_folder_serves(tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()  # A file stops even the superuser from making a folder.
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(jit, "user_cache_path", lambda name: tmp_path / "__pycache__" / name)
    monkeypatch.setattr(jit, "gettempdir", lambda: tmp_path)
    (tmp_path / "loops.py").touch()
    choose = jit._cache_folder.__wrapped__
    private = Path(choose(tmp_path / "loops.py")).parent
    assert (private.parent, private.stat().st_mode & 0o777) == (tmp_path, 0o700)
    private.chmod(0o777)
    assert choose(tmp_path / "loops.py") == ""


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_an_empty_file_in_the_cache_is_compiled_again(tmp_path, monkeypatch, pattern):
    def twice(number):
        return 2 * number

    monkeypatch.setattr(jit, "_cache_folder", lambda _: str(tmp_path))
    jit.kernel(twice)(1)
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(b"")
    assert jit.kernel(twice)(21) == 42
    assert file.stat().st_size
