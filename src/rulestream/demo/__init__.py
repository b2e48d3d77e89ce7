"""The whole product on an embedded broker: the real commands, on the example files in shop/."""
