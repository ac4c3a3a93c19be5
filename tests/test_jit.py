"""Compiled code: where it is kept, when it is compiled again, and that it counts no references."""

import ast
import importlib
import os
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

import patchica.codec
from patchica.common import jit, jit_cache

PACKAGE = Path(patchica.__file__).parent
LOOPS = """
from patchica.codec import factors
from patchica.common.jit import kernel

@kernel
def scaled(number):
    return factors.FACTOR * number
"""
NOTICE = "Compiling the codec"
SMALLEST_KERNEL = """
from patchica.codec.format.rangecoder import write_stream
print(write_stream(lambda *_: None, 8))
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")


def forget_this_run():
    for name in ("loops", "factors"):
        sys.modules.pop(f"patchica.codec.{name}", None)
        vars(patchica.codec).pop(name, None)
    cached = jit_cache.location, jit_cache.folder_for, jit_cache.imported_files, jit._say_compiling
    for function in cached:
        function.cache_clear()


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """Two more modules for the codec: a kernel, and a constant that it uses."""
    folder = tmp_path / "package" / "codec"
    folder.mkdir(parents=True)
    (folder / "loops.py").write_text(LOOPS)
    (folder / "factors.py").write_text("FACTOR = 2")
    monkeypatch.setattr(patchica.codec, "__path__", [*patchica.codec.__path__, str(folder)])
    monkeypatch.setattr(jit_cache, "_PACKAGE", folder.parent)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield folder
    forget_this_run()


@pytest.fixture
def run(sources, caplog):
    """As in a new process: returns the kernel's result for 21, and whether it was compiled."""

    def run():
        forget_this_run()
        caplog.clear()
        with event.install_recorder("numba:compile") as compilations:
            result = importlib.import_module("patchica.codec.loops").scaled(21)
        compiled = bool(compilations.buffer)
        assert (NOTICE in caplog.text) == compiled
        return result, compiled

    return run


def test_code_is_compiled_once_and_kept_where_the_user_says(run, tmp_path):
    assert [run(), run()] == [(42, True), (42, False)]
    (code,) = tmp_path.rglob("*.nbc")
    assert code.is_relative_to(tmp_path / "cache")


def test_by_default_code_is_kept_in_the_users_cache_folder(run, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(jit_cache, "user_cache_path", lambda: tmp_path / "home")
    run()
    (code,) = tmp_path.rglob("*.nbc")
    assert code.is_relative_to(tmp_path / "home")


def test_the_users_own_functions_keep_the_users_settings(run, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_LOCATOR_CLASSES", "InTreeCacheLocator")
    run()
    assert numba.config.CACHE_LOCATOR_CLASSES == "InTreeCacheLocator"
    assert str(tmp_path / "cache") == numba.config.CACHE_DIR
    assert not list((tmp_path / "package").rglob("*.nbc"))


def test_a_change_to_an_imported_file_is_compiled(run, sources):
    run()
    (sources / "factors.py").write_text("FACTOR = 3")
    assert run() == (63, True)


def test_every_import_of_a_kernels_file_is_followed():
    """Against Python's own parser, which is too slow for each start."""
    with_kernels = [file for file in PACKAGE.rglob("*.py") if "@kernel" in file.read_text("utf-8")]
    assert with_kernels
    for file in set().union(*map(jit_cache.imported_files, with_kernels)):
        for node in ast.parse(file.read_bytes()).body:
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            parent = getattr(node, "module", "")
            for name in (parent, *(f"{parent}.{alias.name}" for alias in node.names)):
                source = PACKAGE.parent / f"{name.strip('.').replace('.', '/')}.py"
                if source.is_relative_to(PACKAGE) and source.is_file():
                    assert source in jit_cache.imported_files(file)


def test_only_the_folders_that_were_used_last_are_kept(run, sources, monkeypatch):
    monkeypatch.setattr(jit_cache, "_KEPT_FOLDERS", 2)
    run()
    (in_use,) = jit_cache.location().iterdir()
    os.utime(in_use, (0, 0))
    for age in (1, 2, 3):
        (other := in_use.with_name(f"other-{age}")).mkdir()
        os.utime(other, (10 - age, 10 - age))
    assert run() == (42, False)
    assert {folder.name for folder in in_use.parent.iterdir()} == {in_use.name, "other-1"}


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_was_cut_short_is_compiled_again(run, tmp_path, pattern, share):
    run()
    (file,) = tmp_path.rglob(pattern)
    os.truncate(file, int(share * file.stat().st_size))
    assert [run(), run()] == [(42, True), (42, False)]


@posix_only
@pytest.mark.parametrize("fault", ["open to the group", "open to all", "another's", "a link"])
def test_no_code_is_loaded_from_a_folder_that_others_can_write(run, caplog, monkeypatch, fault):
    run()
    folder = jit_cache.location()
    if fault == "another's":
        stranger = os.getuid() + 1
        folder.rename(folder.with_name(f"patchica-compiled-{stranger}"))
        monkeypatch.setattr(os, "getuid", lambda: stranger)
    elif fault == "a link":
        folder.symlink_to(folder.rename(folder.with_name("elsewhere")))
    else:
        folder.chmod(0o770 if fault == "open to the group" else 0o707)
    assert run() == (42, True)
    assert "Set NUMBA_CACHE_DIR" in caplog.text


def start(code, **settings):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code], env=environment | settings, **pipes)


@posix_only
def test_a_user_who_can_write_nowhere_is_told_how_to_keep_the_code(tmp_path):
    (tmp_path / "file").touch()  # A file stops even the superuser from making a folder.
    before = set(PACKAGE.rglob("*.nb[ic]"))
    output, errors = start(SMALLEST_KERNEL, HOME=str(tmp_path / "file" / "home")).communicate()
    assert output == "b''\n"
    assert errors.startswith(NOTICE)
    assert errors.endswith("Set NUMBA_CACHE_DIR to a folder of your own to keep it.\n")
    assert set(PACKAGE.rglob("*.nb[ic]")) == before


def test_two_processes_compile_at_once_and_a_third_need_not(tmp_path):
    both = [start(SMALLEST_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [process.communicate()[0] for process in both] == ["b''\n"] * 2
    assert start(SMALLEST_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)).communicate() == ("b''\n", "")


def test_neither_a_kernel_nor_what_it_calls_has_the_runtime_that_counts_references(sources):
    @jit.inner
    def allocate():
        return np.zeros(1)[0]

    with pytest.raises(numba.errors.NumbaError, match="NRT required"):
        jit.kernel(lambda: allocate())()


def test_only_the_kernel_becomes_machine_code(sources):
    @jit.inner
    def twice(number):
        return 2 * number

    @jit.inner
    def four_times(number):
        return twice(twice(number))

    with event.install_recorder("numba:compile") as compilations:
        assert jit.kernel(lambda number: four_times(number) + 1)(10) == 41
    dispatchers = {each.data["dispatcher"] for _, each in compilations.buffer}
    addresses = {
        each.py_func.__name__: code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
        for each in dispatchers
        for code in each.overloads.values()
    }
    assert {name for name, address in addresses.items() if address} == {"<lambda>"}
    assert len(addresses) == 3
