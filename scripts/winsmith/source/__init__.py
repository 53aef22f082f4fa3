"""The source route: from an upstream's source to its wheels.

Nothing is imported here, since every `winsmith build` loads `options`.
"""
