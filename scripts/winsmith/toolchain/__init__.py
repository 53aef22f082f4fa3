"""Compilers for the two targets: Visual Studio on Windows, clang elsewhere."""
