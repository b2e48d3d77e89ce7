"""A stand-in for a schema registry: as much of Confluent's HTTP API as reading and registering schemas takes."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class RefusalError(Exception):
    """Holds the registry's error code, whose first three digits are the HTTP status, and its message."""


class Registry:
    """Enforces BACKWARD compatibility if it has a judge.

    Set `is_down` to cut it off, and `login` to "user:password" to demand that. `requests` lists what was asked.
    """

    def __init__(self, judge=None):
        self.is_down = False
        self.login = None
        self.requests = []
        self.schemas = {}
        self.subjects = {}
        self._judge = judge
        self._turn = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject, schema, references=(), schema_type="AVRO"):
        """Gives the schema's id. A reference is a dict of `name`, `subject` and `version`."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        stored = {"schema": text, "schemaType": schema_type, "references": list(references)}
        with self._turn:
            schema_id = self._id_of(stored) or len(self.schemas) + 1
            if schema_id not in self.subjects.get(subject, []):
                if objection := self._objection(subject, stored):
                    raise RefusalError(409, f"Schema is incompatible with an earlier one of {subject}: {objection}")
                self.schemas.setdefault(schema_id, stored)
                self.subjects.setdefault(subject, []).append(schema_id)
            return schema_id

    def guid(self, schema_id):
        return uuid.uuid5(uuid.NAMESPACE_OID, str(schema_id))

    def schema(self, schema_id):
        return json.loads(self.schemas[schema_id]["schema"])

    def answer(self, method, path, body):
        posted = body and {"schemaType": "AVRO", "references": []} | {k: v for k, v in body.items() if v}
        match method, *path:
            case "GET", "schemas", "ids", number if int(number) in self.schemas:
                return self.schemas[int(number)] | {"guid": str(self.guid(int(number)))}
            case "GET", "schemas", "guids", guid if known := [n for n in self.schemas if str(self.guid(n)) == guid]:
                return self.schemas[known[0]] | {"guid": guid}
            case "GET", "schemas", ("ids" | "guids"), _:
                raise RefusalError(40403, "Schema not found")
            case "GET", "schemas", "types":
                return ["AVRO", "JSON", "PROTOBUF"]
            case "GET", "subjects":
                return list(self.subjects)
            case "GET", "subjects", subject, "versions":
                return list(range(1, len(self._ids(subject)) + 1))
            case "GET", "subjects", subject, "versions", version:
                return self._version(subject, version)
            case "POST", "subjects", subject, "versions":
                schema_id = self.register(subject, posted["schema"], posted["references"], posted["schemaType"])
                return self._version(subject, self._ids(subject).index(schema_id) + 1)
            case "POST", "subjects", subject:
                if self._id_of(posted) not in self._ids(subject):
                    raise RefusalError(40403, "Schema not found")
                return self._version(subject, self._ids(subject).index(self._id_of(posted)) + 1)
            case "POST", "compatibility", "subjects", subject, "versions", *_:
                objection = self._objection(subject, posted)
                return {"is_compatible": not objection, "messages": [objection] if objection else []}
        raise RefusalError(404, "HTTP 404 Not Found")

    def _id_of(self, stored):
        return next((number for number, known in self.schemas.items() if _meaning(known) == _meaning(stored)), None)

    def _ids(self, subject):
        if subject not in self.subjects:
            raise RefusalError(40401, f"Subject '{subject}' not found.")
        return self.subjects[subject]

    def _version(self, subject, version):
        ids = self._ids(subject)
        version = len(ids) if str(version) in ("latest", "-1") else int(version)
        if not 0 < version <= len(ids):
            raise RefusalError(40402, f"Version {version} not found.")
        number = ids[version - 1]
        return self.schemas[number] | {
            "subject": subject,
            "version": version,
            "id": number,
            "guid": str(self.guid(number)),
        }

    def _objection(self, subject, stored):
        if not self._judge or stored["schemaType"] != "AVRO" or subject not in self.subjects:
            return ""
        return self._judge.objection(self._texts(stored), self._texts(self._version(subject, "latest")))

    def _texts(self, stored):
        referred = [self._version(reference["subject"], reference["version"]) for reference in stored["references"]]
        return [*dict.fromkeys(text for schema in referred for text in self._texts(schema)), stored["schema"]]


def framed(schema_id, payload):
    """A value in Confluent's wire format."""
    return b"\0" + schema_id.to_bytes(4, "big") + payload


def _meaning(stored):
    schema = stored["schema"] if stored["schemaType"] == "PROTOBUF" else json.loads(stored["schema"])
    return schema, stored["schemaType"], stored["references"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if registry.is_down:
            return
        path = urlsplit(self.path).path
        registry.requests.append((self.command, unquote(path)))
        try:
            self._check_login(registry.login)
            steps = [unquote(step) for step in path.strip("/").split("/")]
            self._send(200, registry.answer(self.command, steps, json.loads(body or "null")))
        except RefusalError as refusal:
            code, message = refusal.args
            self._send(int(str(code)[:3]), {"error_code": code, "message": message})

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass

    def _check_login(self, login):
        if login and self.headers.get("Authorization") != f"Basic {base64.b64encode(login.encode()).decode()}":
            raise RefusalError(401, "Unauthorized")

    def _send(self, status, answer):
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
