from tests.state.support import place  # noqa: F401
