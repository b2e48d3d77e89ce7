"""The Python side of the optional native engine, whose crate is in `native/`."""
