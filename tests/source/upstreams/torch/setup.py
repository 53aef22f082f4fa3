raise SystemExit("setup.py no longer builds. Use python -m build --wheel --no-isolation.")
