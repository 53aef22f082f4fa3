"""Installs built packages into clean Windows prefixes, checks them and runs them."""
