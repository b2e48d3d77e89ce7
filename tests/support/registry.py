"""A stand-in for a schema registry: as much of Confluent's HTTP API as reading and registering schemas takes."""

import base64
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


class RefusalError(Exception):
    """Holds the registry's error code, whose first three digits are the HTTP status, and its message."""


class Registry:
    """Enforces BACKWARD compatibility if it has a judge.

    Set `is_down` to cut it off, and `login` to "user:password" to demand that. `requests` lists what was asked.
    As in Confluent's registry, a subject such as `:.eu:orders-value` is in a context, which has ids of its own.
    As in Karapace, what `may_read` or `may_write` (patterns of subjects) leave out is "not found".
    """

    def __init__(self, judge=None):
        self.is_down = False
        self.login = None
        self.requests = []
        self.schemas = {}
        self.subjects = {}
        self.soft_deleted = set()
        self.may_read = self.may_write = ".*"
        self.shares_ids = True
        """Whether a schema has one id under all its subjects."""
        self._contexts = {"": self.schemas}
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

    def register(self, subject, schema, references=(), schema_type="AVRO", **contract):
        """Gives the schema's id. A reference is a dict of `name`, `subject` and `version`.

        `contract` may hold `metadata` and `ruleSet`.
        """
        text = schema if isinstance(schema, str) else json.dumps(schema)
        stored = {"schema": text, "schemaType": schema_type, "references": list(references)} | contract
        with self._turn:
            schemas, ids = self._contexts.setdefault(_context(subject), {}), self.subjects.get(subject, [])
            same = [number for number, known in schemas.items() if _meaning(known) == _meaning(stored)]
            schema_id = next((number for number in same if self.shares_ids or number in ids), len(schemas) + 1)
            if schema_id not in ids:
                version = contract.get("metadata", {}).get("properties", {}).get("confluent:version")
                if version and int(version) != len(ids) + 1:
                    raise RefusalError(42201, "Version is not one more than previous version")
                self._texts(stored, _context(subject))
                if objection := self._objection(subject, stored):
                    raise RefusalError(409, f"Schema is incompatible with an earlier one of {subject}: {objection}")
                schemas.setdefault(schema_id, stored)
                self.subjects.setdefault(subject, []).append(schema_id)
            return schema_id

    def guid(self, schema_id):
        return uuid.uuid5(uuid.NAMESPACE_OID, str(schema_id))

    def schema(self, schema_id):
        return json.loads(self.schemas[schema_id]["schema"])

    def answer(self, method, path, body, query):
        posted = body and {"schemaType": "AVRO", "references": []} | {k: v for k, v in body.items() if v}
        with_deleted = query.get("deleted", "").lower() == "true"
        match method, *path:
            case "GET", "schemas", "ids", number:
                return self._stored(self._holders(int(number), query.get("subject", ""))[0], int(number))
            case "GET", "schemas", "ids", number, "versions":
                holders = self._holders(int(number), query.get("subject", ""))
                return [{"subject": each, "version": self.subjects[each].index(int(number)) + 1} for each in holders]
            case "GET", "schemas", "guids", guid:
                number = next((number for number in self.schemas if str(self.guid(number)) == guid), 0)
                return self._stored(self._holders(number, "")[0], number)
            case "GET", "schemas", "types":
                return ["AVRO", "JSON", "PROTOBUF"]
            case "GET", "subjects":
                return [each for each in self.subjects if self._is_readable(each) and each not in self.soft_deleted]
            case "GET", "subjects", subject, "versions":
                return list(range(1, len(self._ids(subject)) + 1))
            case "GET", "subjects", subject, "versions", version:
                self._ids(subject, with_deleted)
                return self._version(subject, version)
            case "POST", "subjects", subject, "versions":
                if not re.fullmatch(self.may_write, subject):
                    raise RefusalError(40401, f"Subject '{subject}' not found.")
                parts = posted.pop("schema"), posted.pop("references"), posted.pop("schemaType")
                schema_id = self.register(subject, *parts, **posted)
                return self._version(subject, self.subjects[subject].index(schema_id) + 1)
            case "POST", "subjects", subject:
                for version, number in enumerate(self._ids(subject), 1):
                    if _meaning(self._contexts[_context(subject)][number]) == _meaning(posted):
                        return self._version(subject, version)
                raise RefusalError(40403, "Schema not found")
            case "POST", "compatibility", "subjects", subject, "versions", *_:
                self._ids(subject)
                objection = self._objection(subject, posted)
                return {"is_compatible": not objection, "messages": [objection] if objection else []}
        raise RefusalError(404, "HTTP 404 Not Found")

    def _is_readable(self, subject):
        return re.fullmatch(self.may_read, subject)

    def _holders(self, number, subject):
        """The subjects that have an id: in the first context where `subject` has it, or else in the default one."""
        holders = [each for each, ids in self.subjects.items() if number in ids and self._is_readable(each)]
        contexts = [context for context in self._contexts if context + subject in holders]
        context = contexts[0] if contexts else _context(subject)
        if found := [each for each in holders if _context(each) == context]:
            return found
        raise RefusalError(40403, "Schema not found")

    def _stored(self, subject, number):
        guid = self.guid(f"{_context(subject)}{number}")
        return self._contexts[_context(subject)][number] | {"guid": str(guid)}

    def _ids(self, subject, with_deleted=False):
        is_hidden = not self._is_readable(subject) or (subject in self.soft_deleted and not with_deleted)
        if subject not in self.subjects or is_hidden:
            raise RefusalError(40401, f"Subject '{subject}' not found.")
        return self.subjects[subject]

    def _version(self, subject, version):
        ids = self.subjects.get(subject, [])
        version = len(ids) if str(version) in ("latest", "-1") else int(version)
        if not 0 < version <= len(ids):
            raise RefusalError(40402, f"Version {version} not found.")
        number = ids[version - 1]
        return self._stored(subject, number) | {"subject": subject, "version": version, "id": number}

    def _objection(self, subject, stored):
        if not self._judge or stored["schemaType"] != "AVRO" or subject not in self.subjects:
            return ""
        context = _context(subject)
        latest = self._version(subject, "latest")
        return self._judge.objection(self._texts(stored, context), self._texts(latest, context))

    def _texts(self, stored, context):
        texts = []
        for reference in stored["references"]:
            subject = reference["subject"] if _context(reference["subject"]) else context + reference["subject"]
            texts += self._texts(self._version(subject, reference["version"]), _context(subject))
        return [*dict.fromkeys(texts), stored["schema"]]


def framed(schema_id, payload):
    """A value in Confluent's wire format."""
    return b"\0" + schema_id.to_bytes(4, "big") + payload


def _meaning(stored):
    schema = stored["schema"] if stored["schemaType"] == "PROTOBUF" else json.loads(stored["schema"])
    return stored | {"schema": schema}


def _context(subject):
    return re.match(r"(:\.[^:]*:)?", subject)[0]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if registry.is_down:
            return
        _, _, path, query, _ = urlsplit(self.path)
        registry.requests.append((self.command, unquote(path)))
        try:
            self._check_login(registry.login)
            steps = [unquote(step) for step in path.strip("/").split("/")]
            self._send(200, registry.answer(self.command, steps, json.loads(body or "null"), dict(parse_qsl(query))))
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
