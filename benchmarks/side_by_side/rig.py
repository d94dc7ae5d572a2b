"""Runs either system on a corpus, each time in a new process, while this one serves the stand-ins."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np

from benchmarks.side_by_side.corpus import Corpus
from benchmarks.side_by_side.generated import generate
from benchmarks.side_by_side.meter import Json, metered
from benchmarks.side_by_side.standins import StandIns, embed
from memkiln.errors import MemkilnError

MEM0_VERSION = "2.2.1"
_MEM0_PACKAGES = (f"mem0ai=={MEM0_VERSION}", "qdrant-client==1.21.0")
_ROOT = Path(__file__).parents[2]
# These could send a request elsewhere, or change what is measured.
_DROPPED_VARIABLES = ("MEMKILN_", "MEM0_", "OPENAI_", "OPENROUTER_", "PREFECT_")


@dataclass
class Rig:
    scratch: Path
    standins: StandIns
    # A session and a server of its own, with which a process pays for its imports before it is timed.
    warm_up: Json
    profiles: Path | None

    def new_folder(self, name: str) -> Path:
        return Path(mkdtemp(prefix=f"{name}-", dir=self.scratch))

    def backfill(
        self,
        name: str,
        corpus: Corpus,
        *,
        home: Path | None = None,
        files: int = 1,
        latency: float = 0,
        **settings: object,
    ) -> Json:
        home, path = home or self.new_folder("home"), corpus.write(self.new_folder(name) / "sessions", files)
        _announce(f"memkiln, {name}: {len(corpus.sessions):,} sessions")
        self.standins.prepare(corpus.facts, latency)
        arguments = {"path": str(path), "warm_up": self.warm_up, "profile": self._profile(name)}
        with metered() as here:
            figures = self._memkiln("add", home, arguments, **settings)
        return figures | self._traffic(corpus) | {"standin_cpu": here["cpu"], "home": home, "path": path}

    def recall(self, home: Path, user: str, questions: Sequence[str]) -> Json:
        _announce(f"memkiln, recall: {len(questions):,} questions")
        return self._memkiln("search", home, {"user": user, "questions": questions, "profile": self._profile("recall")})

    def contents(self, home: Path) -> list[str]:
        return list(self._memkiln("contents", home, {})["contents"])

    def command(self, home: Path, *arguments: str) -> Json:
        """Times the installed `memkiln` command from outside, imports included."""
        _announce(f"memkiln {arguments[0]}, as a command")
        self.standins.prepare([])
        start = time.perf_counter()
        self._run([str(Path(sys.executable).with_name("memkiln")), *arguments], self._settings(home))
        return {"wall": time.perf_counter() - start, **asdict(self.standins.traffic)}

    def mem0(self, corpus: Corpus, held: Sequence[str] = (), questions: Sequence[str] = ()) -> Json:
        """Adds the sessions one by one. If their user already `held` memories, the questions are asked first."""
        python, folder, seed = _mem0_python(), self.new_folder("mem0"), None
        _announce(f"Mem0: {len(corpus.sessions):,} sessions, beside {len(held):,} memories")
        if held:
            np.save(folder / "seed.npy", embed(held))
            seed = {"user": corpus.sessions[0]["user_id"], "contents": held, "vectors": str(folder / "seed.npy")}
        self.standins.prepare(corpus.facts)
        path = corpus.write(folder / "sessions")
        arguments = {"path": str(path), "warm_up": self.warm_up, "questions": questions, "seed": seed}
        variables = {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}
        return self._task(python, "mem0_side", "add", arguments, variables) | self._traffic(corpus)

    def _traffic(self, corpus: Corpus) -> Json:
        return asdict(self.standins.traffic) | {"sessions": len(corpus.sessions), "characters": corpus.characters}

    def _profile(self, name: str) -> str | None:
        return str(self.profiles / f"{name}.prof") if self.profiles else None

    def _settings(self, home: Path, **settings: object) -> dict[str, str]:
        chosen = {"home": home, "model": "stand-in", "embedding_model": "stand-in", **settings}
        chosen["cache_dir"] = os.environ.get("MEMKILN_CACHE_DIR")
        return {f"MEMKILN_{name.upper()}": str(value) for name, value in chosen.items() if value is not None}

    def _memkiln(self, task: str, home: Path, arguments: Json, **settings: object) -> Json:
        return self._task(Path(sys.executable), "memkiln_side", task, arguments, self._settings(home, **settings))

    def _task(self, python: Path, side: str, task: str, arguments: Json, variables: dict[str, str]) -> Json:
        command = [str(python), "-m", f"{__package__}.{side}", task]
        return dict(json.loads(self._run(command, variables, json.dumps(arguments)).splitlines()[-1]))

    def _run(self, command: list[str], variables: dict[str, str], stdin: str = "") -> str:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_DROPPED_VARIABLES)}
        environment |= {"OPENAI_BASE_URL": self.standins.url, "OPENAI_API_KEY": "none", "PYTHONPATH": str(_ROOT)}
        environment["no_proxy"] = ",".join(filter(None, ("127.0.0.1", os.environ.get("no_proxy"))))
        return _output_of(command, input=stdin, env=environment | variables, cwd=self.scratch)


@contextmanager
def open_rig(profiles: Path | None = None) -> Iterator[Rig]:
    with TemporaryDirectory(prefix="memkiln-benchmark-") as scratch, serving() as standins, serving() as warming:
        corpus = generate(users=1, sessions=1, prefix="warm-up")
        warming.prepare(corpus.facts)
        warm_up = {"url": warming.url, "path": str(corpus.write(Path(scratch, "warm-up")))}
        if profiles:
            profiles.mkdir(parents=True, exist_ok=True)
        yield Rig(Path(scratch), standins, warm_up, profiles.absolute() if profiles else None)


@contextmanager
def serving() -> Iterator[StandIns]:
    with StandIns() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _mem0_python() -> Path:
    folder = _ROOT / "benchmarks" / ".work" / f"mem0-{MEM0_VERSION}"
    python, installed = folder / "bin" / "python", folder / "installed"
    if not installed.exists():
        _announce(f"Installing Mem0 {MEM0_VERSION} in {folder}")
        _output_of([sys.executable, "-m", "venv", "--clear", str(folder)])
        _output_of([str(python), "-m", "pip", "install", "--quiet", *_MEM0_PACKAGES])
        installed.touch()
    return python


def _output_of(command: list[str], **options: object) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)  # type: ignore[call-overload]
    if done.returncode:
        raise MemkilnError(f"`{' '.join(command)}` ended with status {done.returncode}:\n{done.stderr[-3000:]}")
    return str(done.stdout)


def _announce(step: str) -> None:
    print(f"{time.strftime('%H:%M:%S')} {step}", file=sys.stderr, flush=True)
