"""Each option is declared once, and both interfaces show it in their own words."""

import ast
import inspect
import json
import pickle
import re
import subprocess
import sys
import typing
import warnings
from pathlib import Path

import numpy as np
import OpenImageIO
import pytest
import typer.main
from commands import run
from PIL import Image

import patchica
from patchica.cli.app import app
from patchica.common.options import with_flags
from patchica.jobs.coding.compressing import Compressed

COMMANDS = typer.main.get_command(app).commands
FUNCTIONS = {name: name for name in COMMANDS if name in patchica.__all__} | {"gabor": "fit_gabors"}
PUBLIC = [each for _, each in inspect.getmembers(patchica, inspect.isfunction)]
ONLY_FOR_FILES = {"output", "force", "sample", "report", "strip"}
ONLY_FOR_PYTHON = {"progress", "icc_profile", "exif", "index"}


@pytest.mark.parametrize("function", PUBLIC, ids=lambda f: f.__name__)
def test_a_signature_names_every_parameter_and_its_type(function):
    parameters = inspect.signature(function).parameters
    assert {each.kind for each in parameters.values()}.isdisjoint(
        {inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL}
    )
    assert typing.get_type_hints(function).keys() == {*parameters, "return"}
    assert pickle.loads(pickle.dumps(function)) is function  # as a process pool needs


@pytest.mark.parametrize(("command", "function"), FUNCTIONS.items())
def test_python_and_the_command_have_the_same_options_defaults_and_meanings(command, function):
    function = getattr(patchica, function)
    keywords = {
        name: each.default
        for name, each in inspect.signature(function).parameters.items()
        if (each.kind is each.KEYWORD_ONLY or name == "sigma") and name not in ONLY_FOR_PYTHON
    }
    options = [
        each
        for each in COMMANDS[command].params
        if each.param_type_name == "option" and each.name not in ONLY_FOR_FILES
    ]
    assert {each.name: each.default for each in options} == keywords
    help_text = with_flags(" ".join(function.__doc__.split()))
    assert [each.name for each in options if each.help not in help_text] == []


@pytest.mark.parametrize(
    ("name", "positional"),
    [
        (
            "sample_patches",
            {"images": inspect.Parameter.empty, "size": 12, "count": 200_000, "seed": 0},
        ),
        ("reproduce", {"paper": inspect.Parameter.empty, "images": None}),
        ("analyze", {"images": inspect.Parameter.empty}),
        ("compress", {"image": inspect.Parameter.empty}),
        ("denoise", {"image": inspect.Parameter.empty, "sigma": None}),
    ],
)
def test_positional_parameters_keep_their_places(name, positional):
    parameters = inspect.signature(getattr(patchica, name)).parameters.values()
    found = [(each.name, each.default) for each in parameters if each.kind != each.KEYWORD_ONLY]
    assert found == list(positional.items())


def test_a_misspelt_option_names_the_function():
    with pytest.raises(TypeError, match=r"^analyze\(\) got an unexpected keyword .*'patchsize'"):
        patchica.analyze("photos", patchsize=8)


@pytest.mark.slow
def test_a_type_checker_finds_misspelt_names_and_wrong_types(tmp_path):
    good = [
        "import patchica",
        "basis: patchica.Basis = patchica.learn(images='photos', patch_size=8, memory='1GB')",
        "error: float = patchica.analyze('photos').summary.dependence['mean'].best.held_out",
        "patchica.sample_patches('photos', 8, 100, 1, log=True)",
    ]
    bad = [
        "patchica.analyse('photos')",
        "patchica.analyze('photos', patchsize=8)",
        "patchica.analyze('photos').summary.activation.covrage",
        "patchica.learn('photos', patch_size='8')",
        "patchica.rank('photos', order='size')",
        "patchica.reproduce('inki', color=True)",
        "patchica.compress([[0]], qualty=75)",
        "patchica.compare('photos', gray=True)",
    ]
    script = tmp_path / "script.py"
    script.write_text("\n".join([*good, *bad]))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    said = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    lines = {int(line) for line in re.findall(r"script\.py:(\d+): error", said.stdout)}
    assert lines == set(range(len(good) + 1, len(good) + len(bad) + 1)), said.stdout + said.stderr


@pytest.mark.parametrize(
    ("python", "typed"),
    [
        ("Use a smaller `patch_size`.", "Use a smaller --patch-size."),
        ("Pass `log=True`, or `normalize=False`", "Pass --log, or --no-normalize"),
        ("`threshold=2.5` (`axes='k,hw'`)", "--threshold 2.5 (--axes k,hw)"),
        ("as `patchica.learn` does", "as `patchica learn` does"),
        ("the model `best`", "the model `best`"),
        ("Cannot read `log`.png or a`seed` b.png", "Cannot read `log`.png or a`seed` b.png"),
    ],
)
def test_messages_are_spelt_anew_for_the_command_line(python, typed):
    assert with_flags(python) == typed


def test_no_text_outside_the_command_line_has_a_flag():
    package = Path(patchica.__file__).parent
    flagged = [
        f"{path.relative_to(package)}:{node.lineno}"
        for path in package.rglob("*.py")
        if path.parent.name != "cli" and path.name != "__main__.py"
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant)
        and isinstance(node.value, str)
        and re.search(r"(^|\s)--[a-z]", node.value)
    ]
    assert flagged == []


def test_each_interface_reads_an_error_in_its_own_words(tmp_path):
    with pytest.raises(patchica.InputError, match=r"^`patch_size` must be from 2 to 64"):
        patchica.learn("photos", patch_size=99)
    said = run(f"learn --sample -o {tmp_path}/b.npz --patch-size 99").stderr
    assert said == "Error: --patch-size must be from 2 to 64, not 99.\n"


def test_a_note_is_in_the_callers_words_but_both_interfaces_save_the_same_file(
    photographs, tmp_path
):
    with pytest.warns(patchica.DataWarning, match="^`color=True` leaves out the grey") as caught:
        basis = patchica.learn(photographs, patch_size=2, patches=2000, color=True)
    assert {warning.filename for warning in caught} == {__file__}
    said = run(f"learn --sample -o {tmp_path}/b.npz --patch-size 2 --patches 2000 --color").stderr
    assert said.startswith("Warning: --color leaves out the grey")
    assert json.dumps(patchica.load_basis(tmp_path / "b.npz").meta) == json.dumps(basis.meta)


@pytest.fixture
def with_a_damaged_file(tmp_path):
    """The one good image is too small for any job."""
    folder = tmp_path / "images"
    folder.mkdir()
    noise = np.random.default_rng(0).integers(256, size=(13, 13), dtype=np.uint8)
    Image.fromarray(noise).save(folder / "small.png")
    (folder / "cut.png").write_bytes((folder / "small.png").read_bytes()[:60])
    return folder


@pytest.mark.parametrize(
    "command",
    ["analyze", "learn", "rank", "reproduce inki", "reproduce arlt-brause", "train", "compare"],
)
def test_a_command_that_fails_still_gives_its_warnings(command, with_a_damaged_file, tmp_path):
    result = run(f"{command} {with_a_damaged_file} -o {tmp_path}/out --skip-damaged")
    warning, error = result.stderr.splitlines()
    assert (result.exit_code, warning) == (1, "Warning: Skipped as damaged: cut.png.")
    assert error.startswith("Error: ")


def test_a_command_that_cannot_save_still_gives_its_warnings(tmp_path, monkeypatch):
    def disk_full(*_, **__):
        raise OSError("The disk is full.")

    monkeypatch.setattr(patchica.Basis, "save", disk_full)
    said = run(f"learn --sample -o {tmp_path}/b.npz --patch-size 2 --patches 2000 --color").stderr
    assert re.fullmatch("Warning: --color leaves out .*\nError: The disk is full.\n", said)


def test_a_function_that_fails_warns_too_and_its_error_is_never_hidden(with_a_damaged_file):
    def fail():
        with pytest.raises(patchica.InputError, match="Too few patches"):
            patchica.learn(with_a_damaged_file, skip_damaged=True)

    with pytest.warns(patchica.DataWarning, match="Skipped as damaged"):
        fail()
    with warnings.catch_warnings(action="error"):
        fail()


def test_help_loads_no_numerical_library():
    code = "import sys, patchica.cli.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "patchica.jobs.analysis.settings" in loaded.stdout.split()
    assert not {"numpy", "numba", "pandas", "matplotlib"} & set(loaded.stdout.split())


def test_what_a_library_prints_during_a_job_is_not_lost(tmp_path):
    code = """if True:
        import os, patchica
        from patchica.cli.app import main
        def crash(*_, **__):
            os.write(2, b"said in C")
            os._exit(3)
        patchica.learn = crash
        main()
    """
    command = [sys.executable, "-c", code, "learn", "--sample", "-o", tmp_path / "b.npz"]
    assert subprocess.run(command, capture_output=True, text=True).stderr == "said in C"


def test_an_interrupted_folder_gives_the_notes_of_its_finished_files(tmp_path, monkeypatch):
    """The next run skips those files, so there would be no later chance."""

    def compress_file(source, output, *_):
        if source.name == "b.png":
            raise KeyboardInterrupt
        return Compressed(output, 0, None, [f"Not kept of {source.name}: a thumbnail."])

    monkeypatch.setattr("patchica.jobs.coding.compressing.compress_file", compress_file)
    for name in ("a.png", "b.png"):
        (tmp_path / name).touch()
    result = run(f"compress {tmp_path} -o {tmp_path}/packed")
    assert result.exit_code == 130
    assert "Warning: Not kept of a.png: a thumbnail." in result.stderr


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("sample_patches", [np.eye(3)], {"size": 8}),
        ("reproduce", ["inki"], {"patch_size": 3}),
        ("reproduce", ["inki"], {"patch_size": 40}),
        ("reproduce", ["inki"], {"patches": 100}),
        ("reproduce", ["arlt-brause"], {"patches": 100}),
        ("reproduce", ["inki"], {"patch_size": 4, "patches": 200}),
        ("read_image", ["cube.npy"], {}),
    ],
)
@pytest.mark.filterwarnings("ignore::patchica.DataWarning")
def test_a_cure_names_only_options_that_the_function_has(
    name, arguments, options, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    np.save("cube.npy", np.zeros((40, 40, 40)))
    function = getattr(patchica, name)
    with pytest.raises(patchica.InputError) as raised:
        function(*arguments, **options)
    _, cure = str(raised.value).split(". ", 1)
    assert set(re.findall(r"`(\w+)[=`]", cure)) <= set(inspect.signature(function).parameters)


def test_read_image_takes_the_axes_that_it_asks_for(tmp_path):
    cube = np.arange(40.0**3).reshape(40, 40, 40)
    np.save(tmp_path / "cube.npy", cube)
    np.testing.assert_array_equal(
        patchica.read_image(tmp_path / "cube.npy", axes="hwk"), cube[..., 0]
    )


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("analyze", "threshold", "3"),
        ("compress", "quality", "75"),
        ("train", "amount", "1"),
        ("learn", "axes", ["h", "w"]),
    ],
)
def test_a_value_of_the_wrong_type_is_refused_by_name(name, option, value):
    with pytest.raises(patchica.InputError, match=f"^`{option}` "):
        getattr(patchica, name)(np.eye(20, dtype=np.uint8), **{option: value})


def test_where_nothing_can_be_read_the_files_that_were_not_tried_are_named(with_a_damaged_file):
    (with_a_damaged_file / "small.png").rename(with_a_damaged_file / "phone.heic")
    said = run(f"learn {with_a_damaged_file} -o {with_a_damaged_file}/b.npz --skip-damaged").stderr
    assert re.fullmatch("Warning: .*HEIC.*\nError: All the files are damaged.*\n", said, re.I)


def test_a_large_grey_image_is_not_blamed_for_small_colour_ones(photo):
    with (
        pytest.warns(patchica.DataWarning, match="leaves out the grey array 0"),
        pytest.raises(patchica.InputError, match="the largest, array 1, is 5×5"),
    ):
        patchica.learn([photo[..., 0], photo[:5, :5]], color=True)


def test_a_command_that_loads_openimageio_ends_in_silence(photo, tmp_path):
    path = str(tmp_path / "photo.exr")
    OpenImageIO.ImageBuf(photo[:64, :64].astype(np.float32)).write(path)
    options = ["-o", tmp_path / "b.npz", "--patch-size", "2", "--patches", "2000"]
    command = [sys.executable, "-m", "patchica", "learn", path, *options]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
