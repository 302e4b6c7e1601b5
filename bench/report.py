"""Print JSON files that `pytest bench` wrote. With --write, put them in bench/results.md, the docs and the README.

Give the best build's run first. The exit status is 1 if a race failed or none ran.
"""

import argparse
import sys
from pathlib import Path

from runs import KINDS, OURS, READ, Run, digits

BENCH = Path(__file__).parent
DOCS = BENCH.parent / "docs"
START, END = "<!-- make bench writes from here -->", "<!-- to here -->"
HEADLINES = [
    "rademacher, 10,000 x 2,000 float64, 1,024 draws",
    "rademacher, 10,000 x 2,000 float32, 1,024 draws",
    "rademacher, 10,000 x 2,000 bool, 1,024 draws",
    "rademacher, sparse baskets, 88,162 x 16,470, 1,024 draws",
    "bootstrap, 10,000 x 2,000 float64, 2,048 draws",
    "simultaneous_bounds, 10,000 x 2,000 floats",
    "winner (simulated), 10,000 x 2,000, a few leaders",
    "p95 limits, 10,000 x 1,000",
    "confidence_sequence, mixture, 100,000 rows",
    "threshold for a precision, 10^6 rows",
    "simulate, Uniform, 32,768 paths of 1,000 steps",
    "simulate, Normal, 32,768 paths of 1,000 steps",
    "GJR-GARCH drawdown, t(5) shocks, 100,000 paths of 250 steps",
    "farthest_first, 4,000 x 4,000 0/1, all centres",
    "farthest_first, 4,000 x 4,000 unstructured, all centres",
    "farthest_first, 1,000 x 1,000 unstructured, all centres",
]
IN_THE_README = {
    "rademacher, 10,000 x 2,000 float64, 1,024 draws": "Rademacher suprema, 10,000 x 2,000 float64, 1,024 draws",
    "rademacher, 10,000 x 2,000 bool, 1,024 draws": "The same on bool",
    "simulate, Normal, 32,768 paths of 1,000 steps": "A walk with normal steps",
    "GJR-GARCH drawdown, t(5) shocks, 100,000 paths of 250 steps": "Your own process: GJR-GARCH with t(5) shocks",
    "farthest_first, 1,000 x 1,000 unstructured, all centres": "Full traversal, 1,000 x 1,000 floats",
    "farthest_first, 4,000 x 4,000 unstructured, all centres": "The same on 4,000 x 4,000",
    "farthest_first, 4,000 x 4,000 0/1, all centres": "The same on 4,000 x 4,000 bool",
}
NOTICEABLE_SECONDS = 0.01
MOST_LOSSES = 16  # on the page; the full table has them all


def milliseconds(row):
    return digits(row.seconds() * 1e3)


def spread(rows):
    """The share by which the median round exceeds the best, for the least steady contender."""
    found = [row.stats[name] for row in rows for name in (OURS, *map(row.rival, row.kinds))]
    known = [stats["median"] / stats["min"] - 1 for stats in found if stats["rounds"] > 1]
    if not known:
        return "one run"
    return f"{max(known):.0%}" + "*" * (len(known) < len(found))


def against(row, kind):
    return "; ".join(filter(None, [row.rival(kind), row.info["differs"]]))


def notes(row, run):
    if row.info["differs"]:
        yield row.info["differs"]
    if READ in row.stats:
        yield f"{digits(row.seconds() / row.seconds(READ))} reads of the input"
    if "megabytes" in row.info:
        yield f"{digits(row.info['megabytes'])} MB"
    if tenth := run.rows.get(row.info["tenth"]):
        yield f"{digits(row.seconds() / tenth.seconds())} times as long as a tenth"


def table(header, lines):
    return [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *lines)]


def builds_of(runs):
    return list(dict.fromkeys(run.build for run in runs))


def rows_by_build(runs, label):
    return {run.build: run.rows[label] for run in runs if label in run.rows}


def ratio_cells(rows, unit):
    """A cell for each kind of rival, with a figure for each build."""
    return [" / ".join(digits(row.ratio(kind)) + unit for row in rows if kind in row.kinds) for kind in KINDS]


def preamble(runs):
    machine, cpu = runs[0].machine, runs[0].machine["cpu"]
    builds = dict.fromkeys(f"{run.build} with {run.machine['blas']}" for run in runs)
    lines = [
        f"{cpu['brand_raw'] or machine['machine']}, {cpu['count']} cores, Python {machine['python_version']}, "
        f"NumPy {machine['numpy']}. Builds: {'; '.join(builds)}."
    ]
    for key in ("skipped", "failed"):
        if names := sorted({name for run in runs for name in getattr(run, key)}):
            lines.append(f"**Races {key}:** {'; '.join(names)}.")
    return lines


def full_table(runs):
    sections = {}
    for run in runs:
        for row in run.rows.values():
            ratios = {kind: f"**{digits(row.ratio(kind))}x** {row.rival(kind)}" for kind in row.kinds}
            verdicts = [verdict.target + " **missed**" * (not verdict.met) for verdict in row.verdicts()]
            cells = [row.label, run.build, milliseconds(row), *(ratios.get(kind, "") for kind in KINDS)]
            cells += [spread([row]), "; ".join(verdicts), "; ".join(notes(row, run))]
            sections.setdefault(row.info["section"], {}).setdefault(row.label, []).append(cells)
    lines = preamble(runs)
    for section, jobs in sections.items():
        header = ["Job", "Build", "ms", *KINDS.values(), "Spread", "Target", "Notes"]
        lines += ["", f"## {section}", "", *table(header, [cells for job in jobs.values() for cells in job])]
    return "\n".join(lines) + "\n"


def headlines(runs):
    lines = []
    for label in HEADLINES:
        rows = list(rows_by_build(runs, label).values())
        strongest = "usual" if "usual" in rows[0].kinds else "tuned"
        times = " / ".join(map(milliseconds, rows))
        lines.append([label, times, *ratio_cells(rows, "x"), spread(rows), against(rows[0], strongest)])
    builds = " / ".join(builds_of(runs))
    return table(["Job", f"ms, {builds}", *KINDS.values(), "Spread", "Rival, and how its job differs"], lines)


def readme_table(runs):
    lines = [[name, *ratio_cells(rows_by_build(runs, label).values(), "")] for label, name in IN_THE_README.items()]
    return table([f"Times faster, {' / '.join(builds_of(runs))}", *KINDS.values()], lines)


def losses(runs):
    """The worst ratio of each job that a rival does faster on some build."""
    raced, worst, met = set(), {}, []
    for run in runs:
        for row in run.rows.values():
            met += [verdict.met for verdict in row.verdicts()]
            if not row.kinds or row.info["yardstick"] or row.seconds() < NOTICEABLE_SECONDS:
                continue
            raced.add(row.label)
            for kind in row.kinds:
                if row.ratio(kind) < worst.get(row.label, [1])[0]:
                    worst[row.label] = row.ratio(kind), run.build, milliseconds(row), against(row, kind)
    by_call = {}  # one loss for each call, so that a single cause cannot fill the table
    for label, loss in sorted(worst.items(), key=lambda item: item[1]):
        by_call.setdefault(label.split(",")[0], (label, loss))
    listed = list(by_call.values())[:MOST_LOSSES]
    lines = [
        f"Of {len(raced)} raced jobs that take suprema over {NOTICEABLE_SECONDS * 1e3:g} ms, a rival is faster at "
        f"{len(worst)}. Counting each build, {met.count(False)} of {len(met)} targets are missed."
    ]
    if listed:
        cells = [[label, build, ms, f"{digits(times)}x", rival] for label, (times, build, ms, rival) in listed]
        lines += ["", *table(["Each call's worst loss", "Build", "ms", "Ratio", "Against"], cells)]
    return lines


def chart(runs):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.3 * len(HEADLINES) + 1.3), layout="constrained")
    ax, rows = figure.subplots(), [rows_by_build(runs, label) for label in HEADLINES]
    for index, build in enumerate(builds_of(runs)):
        for (kind, name), colour, marker in zip(KINDS.items(), ("C2", "C0", "C1"), "^os", strict=True):
            places = [place for place, builds in enumerate(rows) if kind in builds[build].kinds]
            ratios = [rows[place][build].ratio(kind) for place in places]
            style = {"color": colour, "marker": marker, "fillstyle": "none" if index else "full", "linestyle": ""}
            ax.plot(ratios, places, label=f"{name}, {build}", **style)
    ax.axvline(1, color="0.3", linewidth=1)
    ax.set(xscale="log", xlabel="times faster than the rival", ylim=(len(rows) - 0.5, -0.5))
    ax.set_yticks(range(len(rows)), HEADLINES, fontsize=9)
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


def put_between_markers(page, lines):
    before, rest = page.read_text().split(START)
    page.write_text("\n".join([before + START, "", *lines, "", END + rest.split(END)[1]]))


def write(runs):
    if any(run.is_small for run in runs):
        sys.exit("The times of a run with --small are not fit to publish.")
    if missing := [label for label in HEADLINES if list(rows_by_build(runs, label)) != builds_of(runs)]:
        sys.exit(f"Nothing was written, since these headlines have no figure: {'; '.join(missing)}.")
    heading = "# Every race\n\nWritten by `make bench`. [Performance](../docs/performance.md) says how to read it.\n\n"
    (BENCH / "results.md").write_text(heading + full_table(runs))
    chart(runs)
    picture = "![The ratios of the table above, on a logarithmic scale](images/speed.png)"
    lines = [*preamble(runs), "", *headlines(runs), "", picture, "", "## Where it loses", "", *losses(runs)]
    put_between_markers(DOCS / "performance.md", lines)
    put_between_markers(BENCH.parent / "README.md", readme_table(runs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Run)
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()
    runs = arguments.runs
    print(full_table(runs))
    if not any(run.rows for run in runs):
        sys.exit("No job has a time for suprema.")
    if arguments.write:
        write(runs)
    if any(run.failed for run in runs):
        sys.exit("Some races failed.")


if __name__ == "__main__":
    main()
