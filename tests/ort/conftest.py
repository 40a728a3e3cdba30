import pytest

import clarion.ort


@pytest.fixture(autouse=True)
def provider():
    try:
        clarion.ort.get_library_path()
    except FileNotFoundError as error:
        pytest.skip(str(error))
