import contextlib

import pytest


@pytest.fixture
def start(tmp_path):
    """start(SomeStore) starts a store that the test may damage."""
    with contextlib.ExitStack() as stack:
        yield lambda store_type: stack.enter_context(store_type(tmp_path / store_type.__name__))
