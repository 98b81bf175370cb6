import itertools

import pytest

from why.launchers import write


@pytest.fixture
def why(verdict_of, tmp_path):
    """The verdict on one log, given as lines or bytes, or on a dict of logs by their names."""
    numbers = itertools.count()

    def run(logs, *options):
        folder = tmp_path / f"job{next(numbers)}"
        folder.mkdir()
        if isinstance(logs, bytes):
            (folder / "job.log").write_bytes(logs)
        else:
            write(folder, logs if isinstance(logs, dict) else {"job.log": logs})
        return verdict_of("why", *options, folder)

    return run
