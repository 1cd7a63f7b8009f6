"""What the commands behind ./dev share."""
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import NoReturn

# Not $TMPDIR, which may be too long for the path of a unix socket.
SHORT_TMP = "/tmp"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def unwind(number: int, frame: object) -> NoReturn:
    for each in STOP_SIGNALS:
        signal.signal(each, lambda *_: None)  # A second one must not cut the cleaning up short.
    sys.exit(128 + number)


def run_command(name: str, main: Callable[[], int]) -> NoReturn:
    """Exits with the status of `main`. A signal or a failure still runs its clean-ups."""
    for number in STOP_SIGNALS:
        signal.signal(number, unwind)
    try:
        sys.exit(main())
    except (RuntimeError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"{name}: {error}")
