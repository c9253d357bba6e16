"""The `netloupe` program."""

import gc

from netloupe.collector import collector_paused


def main() -> None:
    with collector_paused():
        from netloupe import cli

        gc.freeze()  # modules live until the end, so no collection needs to walk them
    cli.main()


if __name__ == "__main__":
    main()
