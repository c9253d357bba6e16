"""Carries the requests of the page's unit tests to real sessions, as lines of JSON on stdin and stdout."""

import collections
import json
import sys
import tempfile
from pathlib import Path

from netloupe.viewer.replies import RequestError
from netloupe.viewer.session import Session


def save(session, path, text):
    """As an editor does to a watched file, but without the wait. A new file is opened."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    opened = next((each for each in session.models if each.source == path), None)
    if opened:
        opened.reload()
    else:
        session.open(path).reload()


def main(folder):
    sessions = collections.defaultdict(Session)
    for line in sys.stdin:
        key, name, params = json.loads(line)
        try:
            if name == "save":
                save(sessions[key], folder / key / params["path"], params["text"])
                print("{}", flush=True)
            else:
                sys.stdout.buffer.write(b'{"answer":%b}\n' % sessions[key].reply(name, params))
                sys.stdout.flush()
        except RequestError as error:
            print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
