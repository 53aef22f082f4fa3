"""The source route: from an upstream's source to its wheels."""
