"""Each `format-N.tar.xz` is a home that a release of that format wrote, with what it showed. Never rewrite one."""

import json
import tarfile
from pathlib import Path

import pytest

from memkiln.ledger.migrations import FORMAT_VERSION
from tests.rig import lives_in, session

HERE = Path(__file__).parent


def holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_store_opens_whole_and_goes_on(product, version):
    with tarfile.open(HERE / f"format-{version}.tar.xz") as archive:
        archive.extractall(product.folder, filter="data")
    then = json.loads((product.folder / "shown.json").read_text())
    product.set(**then["settings"])
    product.knows(lives_in("Lima"), lives_in("Kyiv"), *then["facts"])

    def assert_shows(views):
        for arguments, shown in views:
            assert holds(product.json(*arguments), shown), arguments

    assert_shows(then["memories"] + then["records"])
    assert {table: product.published(table) for table in then["tables"]} == then["tables"]
    assert product.store.recall("ana", "lives in")[0].content == "Lives in Rome."
    assert product.json("rebuild")["changes"] == {}
    assert {table: product.published(table) for table in then["tables"]} == then["tables"]
    assert_shows(then["memories"])

    report = product.backfill(*then["sessions"], session("ana", "later", 28, "I live in Lima"))
    assert report["arrivals"] == {"unchanged": len(then["sessions"]) - 1, "erased": 1, "new": 2}
    assert {"Lives in Lima.", "Lives in Kyiv."} <= set(product.published())
