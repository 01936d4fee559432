"""Explores a small JSON API, which the script serves itself on 127.0.0.1.
The agent may reach that one port and nothing else."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from recurgent import Agent

PLANETS = [
    {"name": "Venus", "moons": 0},
    {"name": "Earth", "moons": 1},
    {"name": "Mars", "moons": 2},
]


class Planets(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(PLANETS).encode())


with HTTPServer(("127.0.0.1", 0), Planets) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    host = f"127.0.0.1:{server.server_port}"

    api = Agent.for_("explorer of a JSON API that lists records", hosts=[host])
    api.base_url = f"http://{host}"
    api.records = api.get("/planets")

    print("fields:", api.field_names())
    print("most moons:", api.record_with_highest("moons"))
    server.shutdown()
