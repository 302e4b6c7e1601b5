"""Print the races of one pytest-benchmark run; with --write, put them and a chart in docs/performance.md."""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

DOCS = Path(__file__).parent.parent / "docs"
LIBRARIES = ("NumPy", "SciPy", "Numba", "arch", "ville", "confseq", "fpsample")
MARKER = "<!-- make bench writes everything below -->"


class Race(NamedTuple):
    label: str
    ours: float
    rival: str
    theirs: float
    target: float | None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def against_library(self) -> bool:
        return self.rival.split(",")[0] in LIBRARIES

    @property
    def verdict(self) -> str:
        if self.target is None:
            return "**slower**" if self.ratio < 1 and self.against_library else ""
        return f"{self.target:g}x" + ", **missed**" * (self.ratio < self.target)


def read(run: dict[str, Any]) -> dict[str, list[Race]]:
    sections: dict[str, list[Race]] = {}
    for benchmark in run["benchmarks"]:
        info = benchmark["extra_info"]
        rival = min(info["rivals"], key=info["rivals"].get)
        race = Race(info["label"], benchmark["stats"]["min"], rival, info["rivals"][rival], info["target"])
        sections.setdefault(info["section"], []).append(race)
    return sections


def tables(run: dict[str, Any], sections: dict[str, list[Race]]) -> str:
    machine = run["machine_info"]
    lines = [
        f"{machine['cpu']['brand_raw']} (family {machine['cpu'].get('family')}), {machine['cpu']['count']} cores, "
        f"{machine['build']} build; Python {machine['python_version']}, NumPy {machine['numpy']}, {machine['blas']}."
    ]
    long_enough = [r for races in sections.values() for r in races if r.against_library and r.theirs > 1e-4]
    losses = sorted((r for r in long_enough if r.ratio < 1), key=lambda r: r.ratio)
    lines += [
        "",
        f"Of {len(long_enough)} races that take another library over 100 us, suprema loses {len(losses)}, and wins "
        f"{sum(r.ratio >= 2 for r in long_enough)} by 2x or more.",
    ]
    for section, races in (({"Those losses": losses} if losses else {}) | sections).items():
        lines += [
            "",
            f"### {section}",
            "",
            "| Job | suprema, ms | Fastest rival | ms | Ratio | Target |",
            "|---|--:|---|--:|--:|---|",
        ]
        for r in races:
            ratio = f"{r.ratio:.{2 if r.ratio < 2 else 1}f}x"
            lines.append(
                f"| {r.label} | {r.ours * 1e3:.5g} | {r.rival} | {r.theirs * 1e3:.5g} | {ratio} | {r.verdict} |"
            )
    return "\n".join(lines) + "\n"


def chart(sections: dict[str, list[Race]]) -> None:
    """Every race against another library, a strip of dots for each section."""
    from matplotlib.figure import Figure

    sections = {name: [r for r in races if r.against_library] for name, races in sections.items()}
    sections = {name: races for name, races in sections.items() if races}
    figure = Figure(figsize=(8, 0.45 * len(sections) + 1), layout="constrained")
    ax = figure.subplots()
    for row, races in enumerate(sections.values()):
        ratios = [r.ratio for r in races]
        heights = [row + 0.12 * (k % 5 - 2) for k in range(len(ratios))]
        ax.scatter(ratios, heights, s=18, c=["C3" if ratio < 1 else "C0" for ratio in ratios])
    ax.axvline(1, color="0.3", linewidth=1)
    ax.set(xscale="log", xlabel="times faster than the fastest rival (red: slower)", ylim=(len(sections) - 0.5, -0.5))
    ax.set_yticks(range(len(sections)), sections)
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.grid(axis="x", alpha=0.3)
    figure.savefig(DOCS / "images" / "speed.png", dpi=110)


def main() -> None:
    run = json.loads(Path(sys.argv[1]).read_text())
    sections = read(run)
    text = tables(run, sections)
    print(text)
    if "--write" in sys.argv:
        page = DOCS / "performance.md"
        page.write_text(f"{page.read_text().partition(MARKER)[0]}{MARKER}\n\n{text}")
        chart(sections)


if __name__ == "__main__":
    main()
