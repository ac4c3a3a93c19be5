import json

import numpy as np
import pandas as pd
import pytest

import patchica
from patchica.results.reproductions import Claim


@pytest.mark.parametrize(
    ("values", "verdict"),
    [([1, 1.5, 2], "holds"), ([1, 2, 3], "mixed"), ([0, 3, 4], "does not hold")],
)
def test_verdicts_follow_from_the_values(values, verdict):
    row = Claim("name", "1", "statement", "measure", low=1, high=2).judge(values)
    assert (row["verdict"], row["rule"]) == (verdict, "1.00 to 2.00")
    assert (row["lowest"], row["highest"]) == (min(values), max(values))


def saved_claims(found, folder):
    found.save(folder)
    claims, report = pd.read_csv(folder / "claims.csv"), (folder / "report.html").read_text()
    for row in json.loads((folder / "results.json").read_text())["claims"]:
        assert len(row["values"]) == 3
        assert f"<td>{row['measured']:z{row['style']}} <small>" in report
    return claims.set_index("name")


def test_arlt_brause(photographs, tmp_path):
    with pytest.warns(patchica.DataWarning, match="array 0 is left out"):
        found = patchica.reproduce("arlt-brause", [np.zeros((99, 99)), photographs[0]])
    claims = saved_claims(found, tmp_path)
    holding = ["recovered", "eq8_error", "coarse_excess", "order_coarse", "two_valued", "pca_lead"]
    assert (claims["verdict"][holding] == "holds").all()
    assert claims["verdict"]["recovered_blind"] == "does not hold"
    assert (found.letters.table["event_probability"] == found.letters.table["frequency"]).all()


@pytest.mark.usefixtures("undrawn")
def test_inki(photographs, tmp_path):
    found = patchica.reproduce("inki", photographs, patch_size=6, patches=8000, seed=4)
    claims = saved_claims(found, tmp_path)
    assert claims["verdict"]["distant_variance"] == "holds"
    assert claims["lowest"]["variance_error"] < claims["highest"]["variance_error"]
    alone = patchica.analyze(photographs, patch_size=6, patches=8000, seed=5).results
    (coverage,) = (row for row in found.results["claims"] if row["name"] == "coverage")
    assert coverage["values"][1] == alone["activation"]["coverage"]


@pytest.mark.parametrize(
    ("paper", "options", "message"),
    [
        ("olshausen", {}, "must be one of inki, arlt-brause"),
        ("inki", {"seeds": 2}, "--seeds must be a whole number of at least 3"),
        ("arlt-brause", {"patch_size": 4}, "at least 5"),
        ("arlt-brause", {"images": np.zeros((99, 99))}, "No image can stand"),
    ],
)
def test_bad_requests(paper, options, message):
    with pytest.raises(patchica.InputError, match=message):
        patchica.reproduce(paper, **options)
