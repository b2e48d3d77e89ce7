"""Random schemas, and datums encoded in every way that Avro allows."""

import struct

from tests.engine.support import encode

SCALARS = {
    "null": lambda _: None,
    "boolean": lambda chance: chance.random() < 0.5,
    "int": lambda chance: chance.choice([0, -1, 63, 64, -65, 2**31 - 1, -(2**31), chance.randrange(10**6)]),
    "long": lambda chance: chance.choice([1, 2**53 + 1, 2**63 - 1, -(2**63), chance.randrange(10**12)]),
    "float": lambda chance: chance.randrange(-999, 999) / 4,
    "double": lambda chance: chance.choice([0.1, -1e300, chance.random()]),
    "string": lambda chance: chance.choice(["", "a", "%b é注📦", "x" * 64, "y" * 300]),
    "bytes": lambda chance: chance.randbytes(chance.choice([0, 3, 70])),
}


class RandomAvro:
    def __init__(self, chance):
        self.chance = chance
        self.named = {}
        self._finished = []
        self.schema = self._record(0)

    def resolve(self, schema):
        return self.named.get(schema, schema) if isinstance(schema, str) else schema

    def datum(self, schema, depth=0):
        """Its bytes. A union's branch, and how a collection is cut into blocks, are left to chance."""
        schema, chance = self.resolve(schema), self.chance
        if isinstance(schema, str):
            value = SCALARS[schema](chance)
            return struct.pack("<f", value) if schema == "float" else encode(schema, value)
        if isinstance(schema, list):
            index = schema.index("null") if depth > 5 and "null" in schema else chance.randrange(len(schema))
            return encode("long", index) + self.datum(schema[index], depth + 1)
        match schema["type"]:
            case "enum":
                return encode("long", chance.randrange(len(schema["symbols"])))
            case "fixed":
                return chance.randbytes(schema["size"])
            case "record":
                return b"".join(self.datum(field["type"], depth + 1) for field in schema["fields"])
            case "array":
                return self._blocks([self.datum(schema["items"], depth + 1) for _ in range(self._count(depth))])
        keys = chance.sample("abc", self._count(depth))
        return self._blocks([encode("string", key) + self.datum(schema["values"], depth + 1) for key in keys])

    def _count(self, depth):
        return self.chance.randrange(4 if depth < 5 else 1)

    def _blocks(self, items):
        data = b""
        while items:
            count = self.chance.randint(1, len(items))
            block, items = b"".join(items[:count]), items[count:]
            is_sized = self.chance.random() < 0.4
            data += (encode("long", -count) + encode("long", len(block)) if is_sized else encode("long", count)) + block
        return data + b"\0"

    def _type(self, depth, kinds=("union", "union", "array", "map", "record", "record", "enum", "fixed", "again")):
        chance = self.chance
        match chance.choice(kinds) if chance.random() < 0.9 - depth * 0.2 else "scalar":
            case "union":
                return self._union(depth)
            case "array":
                return {"type": "array", "items": self._type(depth + 1)}
            case "map":
                return {"type": "map", "values": self._type(depth + 1)}
            case "record":
                return self._record(depth + 1)
            case "enum":
                return self._finish(self._define("enum", symbols=[f"S{n}" for n in range(chance.choice([2, 70]))]))
            case "fixed":
                return self._finish(self._define("fixed", size=chance.randrange(5)))
            case "again" if self._finished:
                return chance.choice(self._finished)
        return chance.choice([name for name in SCALARS if name != "null"])

    def _union(self, depth):
        if self.chance.random() < 0.2:
            return ["null", self.chance.choice(list(self.named))]  # may be a record that holds itself
        other = self._type(depth + 1, ("array", "map", "record", "enum", "fixed"))
        members = [name for name in self.chance.sample(list(SCALARS), self.chance.choice([0, 0, 3])) if name != other]
        members += [other] + ["null"] * ("null" not in members and self.chance.random() < 0.8)
        return self.chance.sample(members, len(members))

    def _record(self, depth):
        record = self._define("record", fields=[])
        for number in range(self.chance.randint(1, 4)):
            record["fields"].append({"name": f"f{number}", "type": self._type(depth)})
        return self._finish(record)

    def _define(self, kind, **details):
        name = f"{self.chance.choice(['a', 'b.c'])}.T{len(self.named)}"
        self.named[name] = {"type": kind, "name": name, **details}
        return self.named[name]

    def _finish(self, definition):
        self._finished.append(definition["name"])
        return definition
