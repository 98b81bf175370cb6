"""A running `firstfault monitor`, and the processes around it."""

import json
import queue
import signal
import subprocess
import threading
import time
from pathlib import Path

PATIENCE = 60


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(stat.parent.name))
        except OSError:
            continue
    return found


def has_ended(pid):
    try:
        return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def by_role(verdict, role):
    return [each for each in verdict["findings"] if each["role"] == role]


class LiveMonitor:
    def __init__(self, command, env):
        self.process = subprocess.Popen(
            list(map(str, command)),
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.seen = []
        self._lines = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def until(self, **wanted):
        """Return the next record that has these members."""
        deadline = time.monotonic() + PATIENCE
        while True:
            assert time.monotonic() < deadline, f"no record with {wanted}"
            line = self._lines.get(timeout=PATIENCE)
            assert line is not None, self.process.stderr.read()
            self.seen.append(json.loads(line))
            if wanted.items() <= self.seen[-1].items():
                return self.seen[-1]

    def samples(self, count):
        """Wait for this many samples that begin after now, and return the last."""
        now = time.time()
        while self.until(type="sample")["time"] < now:
            pass
        return [self.until(type="sample") for _ in range(count)][-1]

    def records(self, kind):
        return [each for each in self.seen if each["type"] == kind]

    def stop(self):
        """Return the exit status and the standard error."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE), self.process.stderr.read()

    def close(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()
        self.process.stderr.close()
