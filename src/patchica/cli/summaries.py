"""What the commands print about their results."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

    from patchica.codec.format.model import Model
    from patchica.results.basis import Basis
    from patchica.studies.workbench import Bank

_COUNTED = {
    "holds": "holding",
    "mixed": "mixed",
    "does not hold": "not holding",
    "not measured": "not measured",
}


def describe_basis(basis: "Basis") -> str:
    ica, patches = basis.meta["ica"], basis.meta["patches"]
    state = "converged" if ica["converged"] else "not converged"
    flat = f", {patches['flat']:,} flat ones left out" if patches["flat"] else ""
    return aligned(
        Components=f"{len(basis.basis)} of {basis.size} pixels",
        Images=str(len(basis.meta["inputs"])),
        Patches=f"{patches['used']:,} used{flat}",
        ICA=f"{state} after {ica['iterations']} iterations",
    )


def describe_provenance(meta: dict[str, Any]) -> str:
    return aligned(
        Settings=", ".join(f"{name}={value}" for name, value in meta["settings"].items()),
        Written=f"by patchica {meta['versions']['patchica']}",
        **{f"Note {number}": note for number, note in enumerate(meta.get("notes", []), 1)},
    )


def describe_bank(bank: "Bank", table: "DataFrame") -> str:
    counts = table["status"].value_counts()
    return aligned(
        Bank=bank.origin,
        Filters=f"{len(table)} of {'×'.join(map(str, bank.filters.shape[1:]))}",
        Fits=", ".join(f"{count} {status}" for status, count in counts.items()),
    )


def describe_ranks(results: dict[str, Any]) -> str:
    described = aligned(
        Entropy="{ica:.2f} bits a component; whitened PCA has {pca:.2f}".format(
            **results["entropy"]
        ),
        Events=f"{results['events']} two-valued sources",
    )
    return f"{described}\n\n{_describe_differences(results['differences'].values())}"


def describe_comparison(results: dict[str, Any]) -> str:
    differences = _describe_differences(results["differences"].values())
    return f"{differences}\n\nAVIF runs at speed 6 with tiling on; it has slower settings too."


def describe_exact_comparison(results: dict[str, Any]) -> str:
    parts = []
    for table in results["tables"]:
        rows = [["Bits a sample", *table["codecs"], *(f"to {name}" for name in table["rivals"])]]
        for row in [*table["images"], table["total"]]:
            sizes = [f"{row['bits'][codec]:.3f}" for codec in table["codecs"]]
            changes = [f"{row['against'][rival]:+.1%}" for rival in table["rivals"]]
            rows.append([row["name"], *sizes, *changes])
        first, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
        lines = (name.ljust(first) + "".join(map(str.rjust, rest, widths)) for name, *rest in rows)
        parts.append("\n".join([table["title"], *lines]))
    differences = [
        row
        for table in results["tables"]
        for row in (*table["differences"].values(), *table["mean_differences"].values())
    ]
    return "\n\n".join([*parts, _describe_differences(differences)])


def _describe_differences(rows: Iterable[dict[str, Any]]) -> str:
    lines = ["Differences, with 95% intervals over the images:"]
    for measure, own in groupby(rows, key=itemgetter("measure")):
        lines.append(measure)
        for row in own:
            value = "" if row["value"] is None else f"{row['value']:+.1%}"
            interval = "" if row["low"] is None else " ({low:+.1%} to {high:+.1%})".format(**row)
            pair = f"{row['first']} against {row['second']}"
            lines.append(f"  {pair:<28}{value:>7}{interval}: {row['finding']}")
    return "\n".join(lines)


def describe_claims(results: dict[str, Any]) -> str:
    claims = results["claims"]
    parts = [
        "\n".join([f"The paper's claims, on {on}:", *map(_describe_claim, rows)])
        for on, rows in groupby(claims, key=itemgetter("on"))
    ]
    checks = [_describe_claim(row, f" ({row['apart']})") for row in results["checks"]]
    verdicts = Counter(row["verdict"] for row in claims)
    counts = ", ".join(
        f"{count} {said}" for name, said in _COUNTED.items() if (count := verdicts[name])
    )
    data = " and ".join(dict.fromkeys(row["on"] for row in claims))
    summary = (
        f"Of the paper's {len(claims)} claims, on {data}: {counts}.\n"
        f"Values are means over {results['seeds']} seeds, with 95% intervals."
    )
    return "\n\n".join([*parts, "\n".join(["Not counted:", *checks]), summary])


def _describe_claim(row: dict[str, Any], remark: str = "") -> str:
    shown = f"{{:z{row['style']}}}".format
    if row["measured"] is None:
        value = "no value"
    elif row["interval_low"] is None:
        value = ", ".join(map(shown, row["values"]))
    else:
        low, high = shown(row["interval_low"]), shown(row["interval_high"])
        value = f"{shown(row['measured'])} ({low} to {high})"
    measure = f"{row['measure']}: {value}; rule: {row['rule']}"
    return f"{row['verdict']:<15}{row['claim']}{remark}\n{'':<17}{measure}"


def describe_model(model: "Model") -> str:
    modes = [len(model.arrays[f"bases_{level}"]) for level in range(4)]
    described = aligned(
        Model=model.id,
        Bases=", ".join(f"{n} of {4 << level}×{4 << level}" for level, n in enumerate(modes)),
    )
    try:
        images = aligned(Images=str(len(model.meta["inputs"])))
        return "\n".join([described, images, describe_provenance(model.meta)])
    except (LookupError, TypeError, AttributeError):  # The format doesn't require these notes.
        return described


def aligned(**lines: str) -> str:
    return "\n".join(f"{label:<12}{text}" for label, text in lines.items())
