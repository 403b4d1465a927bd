"""Time graftwood against its peers, and print Markdown tables."""

import argparse
import importlib
import json
import pkgutil
import sys
from dataclasses import fields
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import suites
from benchmarks.harness import SUBJECT, Options, run_cases
from benchmarks.report import describe_machine, format_suite

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]
SUITES.sort(key=lambda name: not name.startswith("held_out"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--quick", action="store_true", help="tiny tables, to see that everything runs")
    add("--data", type=Path, metavar="FOLDER", help="CSV tables whose last column is the target")
    add("--json", type=Path, metavar="FILE", help="write the results here too")
    add("--trees", type=int, metavar="N", help="the size of every forest")
    add("--match", default="", metavar="REGEX", help="only the cases with such a name")
    add("--peers", default="", metavar="REGEX", help="only the peers with such a name")
    add("--repeats", type=int, default=3, metavar="N", help="timings of every entrant (default: 3)")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(sorted(unknown))}; choose from {', '.join(SUITES)}")
    if arguments.data and not any(arguments.data.glob("*.csv*")):
        parser.error(f"no CSV file in {arguments.data}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    options = Options(**{each.name: getattr(arguments, each.name) for each in fields(Options)})
    threadpool_limits(1)
    machine, results = describe_machine(), {}
    print(f"{machine}\n\nIn brackets: how many times as long as {SUBJECT} a peer takes.\n")
    for name in arguments.suites or SUITES:
        suite = importlib.import_module(f"{suites.__name__}.{name}")
        results[name] = run_cases(suite.cases(options), options)
        print(format_suite(name, suite.__doc__, results[name]), flush=True)
        if arguments.json:
            report = {"machine": machine, "command": sys.argv[1:], "suites": results}
            arguments.json.write_text(json.dumps(report, indent=1))
    ours = [row["results"][SUBJECT] for rows in results.values() for row in rows]
    return any(result.get("note") == "failed" for result in ours)


if __name__ == "__main__":
    sys.exit(main())
