"""Judge a JSON file that `pytest bench` wrote, and exit with status 1 if it falls short. Nothing is run."""

import argparse
import sys

from runs import Run, digits


def missed_targets(run, *, tolerated):
    for row in run.rows.values():
        for verdict in row.verdicts():
            if not verdict.met and verdict.tolerated == tolerated:
                yield f"{row.label}: {verdict.found}, for a target of {verdict.target}"


def in_both(run, earlier):
    return [(row, earlier.rows[label]) for label, row in run.rows.items() if label in earlier.rows]


def fallen_ratios(run, earlier, share):
    for row, old in in_both(run, earlier):
        for kind in row.kinds:
            if kind in old.kinds and row.ratio(kind) < (1 - share) * old.ratio(kind):
                ratios = f"from {digits(old.ratio(kind))}x to {digits(row.ratio(kind))}x"
                yield f"{row.label}: {ratios} against {row.rival(kind)}"


def risen_times(run, earlier, share):
    for row, old in in_both(run, earlier):
        if row.seconds() > (1 + share) * old.seconds():
            times = f"from {digits(old.seconds() * 1e3)} to {digits(row.seconds() * 1e3)} ms"
            yield f"{row.label}: {times}, {row.seconds() / old.seconds() - 1:+.0%}"


def refusal(run, earlier):
    """Why a verdict would mean nothing, if it would."""
    if not run.rows:
        return "No job has a time for suprema."
    if run.is_small or (earlier and earlier.is_small):
        return "The times of a run with --small mean nothing."
    if earlier and earlier.build != run.build:
        return f"One run is of the {run.build} build, and the other of {earlier.build}."
    if earlier and earlier.machine["blas"] != run.machine["blas"]:
        return f"One run used {run.machine['blas']}, and the other {earlier.machine['blas']}."
    if earlier and not in_both(run, earlier):
        return "The runs have no job in common."
    return None


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Run)
    parser.add_argument("--since", type=Run, metavar="EARLIER_RUN", help="also fail on a ratio that has fallen")
    parser.add_argument("--share", type=float, default=0.25, help="the change that fails (default: %(default)s)")
    parser.add_argument("--times", action="store_true", help="judge only whether suprema's own times have risen")
    arguments = parser.parse_args(argv)
    run, earlier, share = arguments.run, arguments.since, arguments.share
    if arguments.times and not earlier:
        parser.error("--times needs --since")
    if not 0 < share < 1:
        parser.error("--share must lie between 0 and 1, such as 0.25")

    problems = [f"FAILED  {case}" for case in run.failed]
    if reason := refusal(run, earlier):
        print(*problems, reason, sep="\n")
        return 1
    notes = [f"skipped {reason}" for reason in run.skipped]
    if arguments.times:
        problems += [f"SLOWER  {line}" for line in risen_times(run, earlier, share)]
    else:
        notes += [f"known   {line}" for line in missed_targets(run, tolerated=True)]
        problems += [f"MISSED  {line}" for line in missed_targets(run, tolerated=False)]
        if earlier:
            problems += [f"FALLEN  {line}" for line in fallen_ratios(run, earlier, share)]
    summary = f"Problems: {len(problems)}. Jobs: {len(run.rows)}"
    if earlier:
        summary += f", of which {len(in_both(run, earlier))} were held to within {share:.0%} of commit {earlier.commit}"
    print(*notes, *problems, f"{summary}.", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
