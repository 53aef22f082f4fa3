"""Build, check and publish Windows conda packages."""
