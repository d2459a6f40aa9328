"""Fixtures for the tests of targets."""

import pytest
from scripted_bsd import scripted_bsds


@pytest.fixture
def bsds(scratch, tmp_path_factory, monkeypatch):
    """A factory of scripted BSD hosts."""
    with scripted_bsds(scratch, tmp_path_factory, monkeypatch) as factory:
        yield factory
