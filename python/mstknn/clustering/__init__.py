"""`cluster` and the `Run` that it returns: the engine's stages, put together."""
