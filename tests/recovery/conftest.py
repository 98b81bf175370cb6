import time

import pytest


@pytest.fixture
def delays(monkeypatch):
    """The delays that were asked for. None is waited out."""
    asked = []
    monkeypatch.setattr(time, "sleep", asked.append)
    return asked
