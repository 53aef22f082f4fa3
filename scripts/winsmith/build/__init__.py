"""From pins or given wheels to packages in the local channel."""
