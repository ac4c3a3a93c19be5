"""`results.json` is a result's records, written out."""

import json
from dataclasses import dataclass, field

import numpy as np

from patchica.common.records import FLATTENED, OMITTED_IF_NONE, as_json


@dataclass
class Inner:
    low: float | None
    values: tuple


@dataclass
class Outer:
    name: str
    inner: Inner = field(metadata=FLATTENED)
    extra: Inner | None = field(metadata=OMITTED_IF_NONE)
    by_name: dict


def test_fields_become_keys_in_their_order():
    inner = Inner(None, (np.float32(0.5), np.arange(2)))
    assert json.dumps(as_json(Outer("a", inner, None, {"b": inner}))) == (
        '{"name": "a", "low": null, "values": [0.5, [0, 1]], '
        '"by_name": {"b": {"low": null, "values": [0.5, [0, 1]]}}}'
    )
    assert as_json(Outer("a", inner, inner, {}))["extra"] == as_json(inner)


def test_the_file_has_the_summarys_values_under_the_documented_keys(analysis, folder):
    results = json.loads((folder / "results.json").read_text())
    assert results == analysis.results
    parts = "activation gabor tuning dependence ica patches notes settings versions inputs"
    assert list(results) == ["format", "format_version", *parts.split()]
    assert list(results["dependence"]["mean"]) == ["product", "noise_floor", "best", "readable"]
    lead = analysis.summary.dependence["mean"].product.lead
    assert results["dependence"]["mean"]["product"]["lead"] == {
        "over": lead.over,
        **vars(lead.margin),
    }
