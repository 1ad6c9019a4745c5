import json
import signal
import subprocess
import sys
import time


def command(*arguments):
    return [sys.executable, "-m", "imglean", *map(str, arguments)]


def imglean(*arguments, code=0, **options):
    done = subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        timeout=180,
        stdin=subprocess.DEVNULL,
        **options,
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def start(*arguments, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    # A shell's background jobs ignore Ctrl-C, and would pass that on.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(command(*arguments), **quiet | options)


def json_lines(*arguments):
    return [json.loads(line) for line in imglean(*arguments).stdout.splitlines()]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
