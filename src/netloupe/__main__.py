"""The `netloupe` program."""

import gc
import sys

from netloupe.collector import collector_paused
from netloupe.head_start import plain_view_address, start_server


def main() -> None:
    try:
        with collector_paused():
            server = start_server(sys.argv[1:])
            from netloupe import cli

            gc.freeze()  # modules live until the end, so no collection needs to walk them
        cli.main(server)
    except KeyboardInterrupt:
        if plain_view_address(sys.argv[1:]) is None:  # a server is meant to end this way
            raise


if __name__ == "__main__":
    main()
