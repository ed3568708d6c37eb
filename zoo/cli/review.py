"""Check and correct the outlines of a results folder, on a page that only this machine can open."""

import argparse
import getpass
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

from zoo.api import load, load_recorded
from zoo.core.errors import ZooError
from zoo.results.folder import TABLE
from zoo.review.exchange import KINDS, export_outlines, import_outlines
from zoo.review.session import ReviewSession


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("zoo review", description=__doc__)
    parser.add_argument("results", type=Path, metavar="RESULTS", help="the --out folder of `zoo predict`")
    parser.add_argument("--grader", metavar="NAME", help="who reviews; by default, your login name")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="by default, any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    parser.add_argument(
        "--weights", metavar="NAME_OR_PATH", help="to outline a disc that you point at; by default, the results' own"
    )
    instead = parser.add_argument_group("in place of the page").add_mutually_exclusive_group()
    instead.add_argument(
        "--export", nargs=2, metavar=("|".join(KINDS), "DIR"), help="write the outlines for LabelMe or QuPath"
    )
    instead.add_argument("--import", dest="taken", type=Path, metavar="DIR", help="take such files as corrections")
    instead.add_argument("--update", action="store_true", help="only take changed masks in, and rewrite the table")
    options = parser.parse_args(arguments)
    if options.export and options.export[0] not in KINDS:
        raise ZooError(f"--export writes {' or '.join(KINDS)}, not '{options.export[0]}'.")
    session = ReviewSession(
        options.results,
        options.grader or getpass.getuser(),
        lambda entry: load(options.weights, mirror=entry.mirror) if options.weights else load_recorded(entry),
    )
    if not (options.export or options.taken or options.update):
        session.try_to_publish()
        _serve(session, options.port, options.no_browser)
        session.try_to_publish()
    else:
        session.publish()
    if options.export:
        count = export_outlines(session, options.export[0], Path(options.export[1]))
        print(f"Wrote the outlines of {count} photographs into {options.export[1]}.")
        return
    if options.taken:
        print("Taken as corrections: {}. Unchanged: {}.".format(*import_outlines(session, options.taken)))
        session.publish(look_at_masks=False)
    print(f"Table   {options.results / TABLE}")


def _serve(session: ReviewSession, port: int, no_browser: bool) -> None:
    from zoo.review.server import listening

    with listening(session, port) as (server, address), suppress(KeyboardInterrupt):
        print(
            f"Reviewing {session.folder} as {session.grader}. Each decision is saved at once. Ctrl-C stops.", flush=True
        )
        print(f"Page    {address}", flush=True)
        threading.Thread(target=session.keep_publishing, daemon=True).start()
        if not no_browser:  # In a thread, since a browser for the terminal would keep the page from being served.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()
