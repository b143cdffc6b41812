import pytest

from tests.properties import discards


@pytest.fixture(autouse=True)
def few_discards():
    yield
    discards.settle()
