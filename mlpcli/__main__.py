"""The `mlp` command."""

import gc
import signal
import sys

from mlpcli.common.process import configure_process


def main() -> None:
    configure_process()
    try:
        from mlpcli.cli.app import run_command

        run_command(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # skips the garbage collection at exit


if __name__ == "__main__":
    main()
