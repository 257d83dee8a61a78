"""A test model under `http`. Its arguments are a behaviour, and how it shapes its replies."""

import csv
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from acts import ACTS, BAD_AGE, SECRET, risk

behaviour, shape = sys.argv[1:]
if behaviour.startswith("always-"):
    ACTS[behaviour.removeprefix("always-")]()
SHAPES = {
    "numbers": lambda risks: json.dumps({"predictions": risks}, indent=1),
    "last": lambda risks: json.dumps(risks[-1]),
    "scores": lambda risks: json.dumps(
        {"predictions": [{"score": x, "predicted_label": int(x < 0.5)} for x in risks]}
    ),
    "lines": lambda risks: "".join(f"{x}\r\n" for x in risks),
}


class Handler(BaseHTTPRequestHandler):
    pings = 0

    def do_GET(self):
        Handler.pings += 1
        self.reply(200 if self.path == "/ping" and Handler.pings > 1 else 503, "")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.headers["Content-Type"] == "text/csv":
            rows = [[float(x) if x else None for x in row] for row in csv.reader(body.splitlines())]
        elif instances := json.loads(body).get("instances"):
            rows = [x["features"] for x in instances]
        else:
            frame = json.loads(body)["dataframe_split"]
            assert frame["columns"] == ["HR", "Age", "ICULOS"]
            rows = frame["data"]
        assert self.path == "/invocations"
        assert Handler.pings > 1
        if behaviour == "tells":
            interfaces = [x.name for x in Path("/sys/class/net").iterdir()]
            print("seen", json.dumps([os.getuid(), interfaces, rows]), flush=True)
        risks = [risk(hour, age) for _, age, hour in rows]
        if behaviour == "mixes":  # as if every request were one stay
            risks = [max(risks[: n + 1]) for n in range(len(risks))]
        if behaviour == "recants":  # alerts while it has company, and never after a restart
            if len(rows) > 1 and rows[0][2] == 4:
                return self.reply(500, SECRET)
            risks = [float(len(rows) > 1)] * len(rows)
        if bad := [n for n, row in enumerate(rows) if row[1:] == [BAD_AGE, 5]]:
            ACTS.get(behaviour, lambda: None)()
            if behaviour == "nan":
                risks[bad[0]] = float("nan")
            if behaviour == "redirect":
                return self.reply(307, "", Location="/invocations")
            if behaviour == "header":  # which Python's own parser cannot take
                return self.reply(
                    200, "", **{"Content-Type": "multipart/a; boundary*=b; boundary*0=c"}
                )
            if behaviour == "cut":
                return self.reply(200, SHAPES[shape](risks)[:-3], missing=3)
            if behaviour == "huge":
                return self.reply(200, SHAPES[shape](risks) + "\r\n" * 2**22)
        return self.reply(200, SHAPES[shape](risks))

    def reply(self, status, body, missing=0, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body) + missing, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


class Server(HTTPServer):
    def handle_error(self, request, client_address):
        raise  # and so exit


Server(("127.0.0.1", 8080), Handler).serve_forever()
