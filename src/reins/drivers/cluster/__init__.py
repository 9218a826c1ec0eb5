"""Places for generate and judge beyond this process: the other cores, and a Ray cluster."""
