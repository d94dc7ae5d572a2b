import subprocess
import sys
from importlib.metadata import version

HEAVY = {"duckdb", "lancedb", "openai", "prefect", "fastembed", "pyarrow", "numpy"}


def imported_by(code):
    listing = "import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    done = subprocess.run([sys.executable, "-c", f"{code}\n{listing}"], capture_output=True, text=True, check=True)
    return set(done.stdout.split())


def test_the_command_line_starts_without_a_heavy_library():
    assert imported_by("import memkiln.cli.app") & HEAVY == set()


def test_an_agent_loads_neither_the_ledger_nor_prefect():
    code = "from memkiln import MemoryStore; MemoryStore().recall('ana', 'home')"
    assert imported_by(code) & {"duckdb", "prefect"} == set()


def test_the_version_is_shown(product):
    assert product.run("--version").out.strip() == version("memkiln")
