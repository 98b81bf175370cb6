import pytest

from gpu.fake_nvml import FakeNvml
from gpu.live import LiveMonitor


@pytest.fixture
def fake(tmp_path):
    """Make a fake driver."""
    return lambda **options: FakeNvml(tmp_path, **options)


@pytest.fixture
def check(verdict_of):
    """Run `monitor --once` on a fake driver, and return the verdict."""

    def run(driver, *args, **env):
        return verdict_of("monitor", "--once", *args, env={**driver.env, **env})

    return run


@pytest.fixture
def live(program):
    """Start `monitor` on a fake driver, and wait for its first sample."""
    started = []

    def start(driver, *args, prefix=(), interval=0.02):
        command = [*prefix, program, "monitor", "--interval", interval, *args]
        started.append(LiveMonitor(command, driver.environ()))
        started[-1].until(type="sample")
        return started[-1]

    yield start
    for monitor in started:
        monitor.close()
