"""The bundled models. Each folder is a whole vendor: a manifest, and standard-library code."""
