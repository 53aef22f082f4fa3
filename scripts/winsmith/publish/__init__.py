"""Sending the local channel to a shared one, without overwriting or half-publishing anything."""
