"""Each public name has a docstring in numpydoc's form, whose example runs."""

import doctest
import inspect

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

import patchica
import patchica.zarr

PUBLIC = {f"patchica.{name}": getattr(patchica, name) for name in patchica.__all__}
PUBLIC["patchica.zarr.PicaCodec"] = patchica.zarr.PicaCodec
METHODS = {
    f"{owner}.{name}": method
    for owner in PUBLIC
    if inspect.isclass(PUBLIC[owner]) and "zarr" not in owner
    for name, method in inspect.getmembers(PUBLIC[owner], inspect.isfunction)
    if not name.startswith("_") and method.__module__.startswith("patchica.")
}
EVERYTHING = PUBLIC | METHODS
EXAMPLES = [name for name, each in EVERYTHING.items() if ">>>" in (each.__doc__ or "")]

# A docstring exists, its sections are known and in order, and it describes what is returned.
FORM = {"GL06", "GL07", "GL08", "SS01", "SS03", "RT01", "RT03"}
PARAMETERS = {"PR01", "PR02", "PR03", "PR04", "PR07", "PR10"}
RECORDS = {
    "Analysis",
    "Basis",
    "Comparison",
    "NoiseLevel",
    "DataWarning",
    "Diff",
    "InputError",
    "Likelihood",
    "Model",
    "Ranks",
    "ExactComparison",
}
METHODS_OF_PAPERS = """ICA OvercompleteICA PatchDensity PatchNormalizer PrincipalICA SubspaceICA
TopographicICA analyze diff fit_gabors learn likelihood rank reproduce"""


@pytest.mark.parametrize("name", EVERYTHING)
def test_the_form_is_numpydocs(name):
    checks = FORM if name.removeprefix("patchica.") in RECORDS else FORM | PARAMETERS
    assert [error for error in validate(name)["errors"] if error[0] in checks] == []


def test_each_public_name_has_an_example():
    assert set(PUBLIC) - set(EXAMPLES) == set()


@pytest.mark.parametrize("name", METHODS_OF_PAPERS.split())
def test_each_method_names_its_source(name):
    assert NumpyDocString(inspect.getdoc(getattr(patchica, name)))["References"]


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs_and_leaves_nothing_behind(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(EVERYTHING[name].__doc__, {}, name, None, None)
    failures = []
    doctest.DocTestRunner().run(example, out=failures.append)
    assert not failures, "".join(failures)
    assert not list(tmp_path.iterdir())
