import pytest

from tests.recall.builders import published
from tests.recall.people import ANA, BEN, IVAN, LUZ, ODD, SHARED, WEI, YUI


@pytest.fixture(scope="session")
def people_home(tmp_path_factory):
    return tmp_path_factory.mktemp("people")


@pytest.fixture(scope="session")
def store(people_home):
    return published(people_home, *ANA, *BEN, *WEI, *YUI, *LUZ, *IVAN, *ODD, *SHARED)
