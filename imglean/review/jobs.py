"""Long work that the review page starts, such as ranking, and follows by polling."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from cluster.errors import ImgleanError, InputError
from cluster.progress import Progress
from cluster.run.rows import Row

UNEXPECTED = "Something went wrong in imglean. The terminal that runs it shows the details."


class Job(Progress):
    def __init__(self, number: int, kind: str) -> None:
        self.state: Row = {"number": number, "kind": kind, "is_running": True, "stage": "starting"}
        self.is_cancelled = False

    def update(self, stage: str, done: int, total: int) -> None:
        if self.is_cancelled:
            raise ImgleanError("The review page's server was stopped.")
        self.state = self.state | {"stage": stage, "done": done, "total": total}

    def note(self, message: str) -> None:
        self.state = self.state | {"notes": [*self.state.get("notes", [])[-4:], message]}

    def run(self, work: Callable[[Progress], Row]) -> None:
        try:
            outcome: Row = {"result": work(self)}
        except ImgleanError as error:
            outcome = {"error": str(error)}
        except Exception:
            logging.getLogger(__name__).exception("The review page's job failed.")
            outcome = {"error": UNEXPECTED}
        self.state = self.state | outcome | {"is_running": False}


class Jobs:
    """Runs one job at a time, and keeps the last one's outcome."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: Job | None = None
        self._runner = ThreadPoolExecutor(1)

    @property
    def state(self) -> Row | None:
        return self._last.state if self._last else None

    def start(self, kind: str, work: Callable[[Progress], Row]) -> Row:
        with self._lock:
            last = self.state
            if last and last["is_running"]:
                raise InputError(f"Wait until the {last['kind']} has finished.")
            self._last = job = Job(last["number"] + 1 if last else 1, kind)
            started = job.state
            self._runner.submit(job.run, work)
        return started

    def close(self) -> None:
        """Interrupt the running job when it next reports progress, and wait for it."""
        if self._last:
            self._last.is_cancelled = True
        self._runner.shutdown()
