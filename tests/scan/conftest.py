import pytest


@pytest.fixture
def scan(verdict_of):
    return lambda *args: verdict_of("scan", *args)


@pytest.fixture
def refusal(cli):
    """Scan something that cannot be read, and return what is said about it."""

    def run(*args):
        done = cli("scan", "--json", *args)
        assert (done.returncode, done.stdout) == (2, ""), done.stdout
        assert "corrupt" not in done.stderr
        return done.stderr

    return run
