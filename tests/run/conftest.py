import functools

import pytest

from run.cluster import Slurm, TwoHosts
from run.harness import Run, Supervisors, drill, torchrun, weights_of


@pytest.fixture
def run(program, tmp_path):
    supervisors = Supervisors(program, tmp_path)
    yield supervisors
    supervisors.close()


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The weights that the drill ends with when nothing supervises or disturbs it."""

    @functools.cache
    def weights(*more, ranks=2):
        words = torchrun(*drill(None, 0, *more), ranks=ranks)
        return weights_of(Run(tmp_path_factory.mktemp("undisturbed"), words).wait().out)

    return weights


@pytest.fixture
def slurm(tmp_path_factory):
    cluster = Slurm(tmp_path_factory.mktemp("slurm"))
    yield cluster
    cluster.close()


@pytest.fixture
def hosts(tmp_path):
    pair = TwoHosts(tmp_path)
    yield pair
    pair.close()
