import pytest

import clarion


@pytest.fixture(scope="session")
def engine():
    return clarion.Engine()
