"""Protobuf. Only `codec` and `wire` may be imported at start-up; the other modules load the protobuf library."""
