import argparse
import json
from contextlib import suppress
from pathlib import Path

from tests.scripted_model.server import ScriptedServer

parser = argparse.ArgumentParser(
    prog="python -m tests.scripted_model", description="Serves a list of facts as a model."
)
parser.add_argument("facts", type=Path)
parser.add_argument("--port", type=int, required=True)
parser.add_argument("--latency", type=float, default=0.0, help="seconds that each chat reply takes")
options = parser.parse_args()

server = ScriptedServer(json.loads(options.facts.read_text(encoding="utf-8")), options.port, record=False)
server.latency = options.latency
with server, suppress(KeyboardInterrupt):
    server.serve_forever()
