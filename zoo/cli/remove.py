"""Remove photographs' rows from a results folder, with their masks and outlines. Files that you have changed stay."""

import argparse
from collections import defaultdict
from pathlib import Path

from zoo.core.errors import ZooError, name_some
from zoo.results.folder import AGREEMENT, ResultsFolder
from zoo.results.inputs import absolute


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("zoo remove", description=__doc__)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the --out folder of `zoo predict`")
    parser.add_argument("images", nargs="+", metavar="IMAGE", help="as the table's image or mask column has it")
    options = parser.parse_args(arguments)
    with ResultsFolder.writing(ResultsFolder.require(options.results)) as results:
        called = defaultdict(list)
        for entry in results.entries.values():
            for name in (entry.row.image, entry.shown.mask, entry.path):
                called[name].append(entry)
        found = {name: called[name] + called[absolute(name)] for name in options.images}
        if unknown := [name for name, entries in found.items() if not entries]:
            raise ZooError(f"{options.results} has no row for {name_some(unknown)}. Nothing was removed.")
        removed = {entry.name: entry for entries in found.values() for entry in entries}
        results.remove(removed.values())
        results.publish()
    print(f"Rows removed: {len(removed)}. Rows left: {len(results.entries)}.")
    if copies := [path for form in ("*-e*.csv", "earlier-*", AGREEMENT) for path in sorted(options.results.glob(form))]:
        print(f"These are as they were, and may still name the photographs: {name_some(copies, len(copies))}.")
