import re
from pathlib import Path

import pytest

from tests.rig import lives_in, session

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readmes_python_runs(product, capsys):
    product.knows(lives_in("Bergen"), lives_in("Oslo") | {"quote": "I moved to Oslo"})
    product.backfill(session("ana", "s", 1, "I live in Bergen"))
    for code in re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.S):
        exec(code, {})
    assert capsys.readouterr().out == "Lives in Bergen. I live in Bergen\n"
    product.backfill()
    assert product.contents() == ["Lives in Oslo."]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_within_the_project_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
