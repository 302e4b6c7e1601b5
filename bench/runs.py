"""Read a JSON file of pytest-benchmark's as a row for each job, and judge the row's targets."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

OURS, TWIN, READ = "suprema", "NumPy twin", "one read"
KINDS = {"twin": "NumPy twin", "usual": "Usual code", "tuned": "Same method"}
NEAR_THE_READ = 1.5  # meets a target that one read of the input would already miss


class Verdict(NamedTuple):
    target: str
    found: str
    met: bool
    tolerated: bool = False


def digits(number):
    """Two significant digits."""
    rounded = float(f"{number:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:#.2g}"


@dataclass
class Row:
    label: str
    info: dict  # the `extra_info` of suprema's case: see `Job` in racing.py
    stats: dict  # the plugin's, for each contender that ran

    def seconds(self, contender=OURS):
        return self.stats[contender]["min"]

    @property
    def kinds(self):
        """The kinds of rival of which every one ran. Without its fastest, a ratio would flatter us."""
        rivals = self.info["rivals"]
        return [kind for kind in KINDS if rivals[kind] and set(rivals[kind]) <= set(self.stats)]

    def rival(self, kind):
        return min(self.info["rivals"][kind], key=self.seconds)

    def ratio(self, kind):
        return self.seconds(self.rival(kind)) / self.seconds()

    def verdicts(self):
        for kind, target in self.info["targets"].items():
            if target is not None:
                yield self._verdict_on_ratio(kind, target)
        if most := self.info["most_seconds"]:
            yield Verdict(f"under {most * 1e3:,g} ms", f"{digits(self.seconds() * 1e3)} ms", self.seconds() < most)
        if most := self.info["most_megabytes"]:
            yield Verdict(f"under {most:g} MB", f"{digits(self.info['megabytes'])} MB", self.info["megabytes"] < most)

    def _verdict_on_ratio(self, kind, target):
        words = f"{target:g}x" + " same method" * (kind == "tuned")
        if kind not in self.kinds:
            return Verdict(words, "no ratio, since a rival did not run", False)
        ratio = self.ratio(kind)
        found, met = f"{digits(ratio)}x", ratio >= target
        if kind == "tuned":
            return Verdict(words, found, met)
        if READ in self.stats and self.seconds(self.rival(kind)) / target < self.seconds(READ):
            reads = self.seconds() / self.seconds(READ)
            words, found = f"{NEAR_THE_READ:g} reads, which rule out {words}", f"{digits(reads)} reads"
            met = reads <= NEAR_THE_READ
        return Verdict(words, found, met, ratio >= (self.info["tolerated"] or float("inf")))


class Run:
    def __init__(self, path):
        saved = json.loads(Path(path).read_text())
        self.machine, self.commit = saved["machine_info"], saved["commit_info"]["id"][:10]
        self.build = self.machine["instruction_set"]
        self.is_small, self.skipped, self.failed = saved["small"], saved["skipped"], saved["failed"]
        groups = {}
        for case in saved["benchmarks"]:
            cases, contender = groups.setdefault(case["group"], {}), case["extra_info"]["contender"]
            assert contender not in cases, f"two jobs are labelled {case['group']!r}"
            cases[contender] = case
        # Where two sides disagree, either may be the wrong one, so the job gets no row.
        self.rows = {
            label: Row(label, cases[OURS]["extra_info"], {name: case["stats"] for name, case in cases.items()})
            for label, cases in groups.items()
            if OURS in cases and all(case["extra_info"]["checked"] for case in cases.values())
        }
