"""The OpenEnv protocol. It needs no numpy, as it goes into bundles."""
