import json
import re

import numpy as np
import pandas as pd
import pytest
from commands import run

import patchica
from patchica.cli.papers import describe_verdicts
from patchica.common.records import as_json
from patchica.jobs.papers.claims import Claim

FROM_1_TO_2 = Claim("name", "1", "statement", "measure", float, evidence="table", low=1, high=2)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        ([1.4, 1.5, 1.6], "holds"),
        ([1.01, 1.1, 1.5], "mixed"),  # Each seed meets the rule, but a fourth may well not.
        ([1, 2, 3], "mixed"),
        ([2.01, 2.1, 2.5], "mixed"),
        ([3.4, 3.5, 3.6], "does not hold"),
        ([1.5, np.nan, 1.5], "not measured"),
    ],
)
def test_verdicts_follow_from_the_seeds_and_their_interval(values, verdict):
    row = as_json(FROM_1_TO_2.judge(values))
    assert (row["verdict"], row["rule"]) == (verdict, "1.00 to 2.00")
    assert json.loads(json.dumps(row, allow_nan=False)) == row


def saved_claims(found, folder):
    """The counted claims, once the page, the terminal and the files are seen to agree on them."""
    found.save(folder)
    claims, checks = (pd.read_csv(folder / f"{name}.csv") for name in ("claims", "checks"))
    results = json.loads((folder / "results.json").read_text())
    report, said = (folder / "report.html").read_text(), describe_verdicts(found.summary.verdicts)
    for row in results["claims"] + results["checks"]:
        assert len(row["values"]) == 3
        assert f"<td>{row['measured']:z{row['style']}} <small>" in report
        assert f'href="#{row["evidence"]}"' in report
        assert len(re.findall(f'id="{row["evidence"]}"', report)) == 1
    holding = (claims["verdict"] == "holds").sum()
    data = " and ".join(claims["on"].unique())
    assert data.endswith("these images")
    assert f"<b>{holding} of {len(claims)}</b> claims hold on {data}" in report
    assert f"{len(claims)} claims, on {data}: {holding} holding" in said
    assert claims["name"].tolist() == found.claims["name"].tolist()
    assert checks["name"].tolist() == found.checks["name"].tolist()
    assert not set(claims["name"]) & set(checks["name"])
    assert all(statement in said.partition("Not counted:")[2] for statement in checks["claim"])
    return claims.set_index("name")


def test_arlt_brause(photographs, tmp_path):
    images = [np.zeros((99, 99)), photographs[0], patchica.read_image(photographs[0])]
    with pytest.warns(patchica.DataWarning, match="array 0 is left out|array 2 repeats") as caught:
        found = patchica.reproduce("arlt-brause", images)
    assert (len(caught), len(found.results["photographs"])) == (2, 1)
    claims = saved_claims(found, tmp_path)
    holding = ["recovered", "eq8_error", "coarse_excess", "two_valued"]
    assert (claims["verdict"][holding] == "holds").all()
    checks = found.checks.set_index("name")["verdict"]
    assert (checks["recovered_blind"], checks["pca_lead"]) == ("does not hold", "holds")
    at_one_depth = found.checks.set_index("name")["measured"]["depth_saving"]
    assert claims["measured"]["rate_saving"] < at_one_depth - 0.05
    table = found.letters.papers.table
    assert (table["event_probability"] == table["frequency"]).all()


@pytest.mark.usefixtures("undrawn")
def test_inki(photographs, tmp_path):
    options = {"patch_size": 6, "patches": 8000, "solver": "fastica"}
    found = patchica.reproduce("inki", photographs, seed=4, **options)
    claims = saved_claims(found, tmp_path)
    assert (claims["verdict"][["distant_variance", "set_size"]] == "holds").all()
    assert claims["lowest"]["variance_error"] < claims["highest"]["variance_error"]
    assert found.trial.least_share == pytest.approx(3**2 / 35, rel=0.01)
    alone = patchica.analyze(photographs, seed=5, **options).results
    (error,) = (row for row in found.results["claims"] if row["name"] == "variance_error")
    assert error["values"][1] == alone["dependence"]["variance"]["product"]["error"]


def test_the_command_passes_its_solver_on(monkeypatch, tmp_path):
    def refuse(*_, solver, **__):
        raise patchica.InputError(f"Asked for {solver}.")

    monkeypatch.setattr(patchica, "reproduce", refuse)
    assert "Asked for hebbian." in run(f"reproduce inki --solver hebbian -o {tmp_path}/out").stderr


@pytest.mark.parametrize(
    ("paper", "options", "message"),
    [
        ("olshausen", {}, "must be one of inki, arlt-brause"),
        ("inki", {"seeds": 2}, "`seeds` must be a whole number of at least 3"),
        ("arlt-brause", {"patch_size": 4}, "at least 5"),
        ("arlt-brause", {"images": np.zeros((99, 99))}, "No image can stand"),
    ],
)
def test_bad_requests(paper, options, message):
    with pytest.raises(patchica.InputError, match=message):
        patchica.reproduce(paper, **options)
