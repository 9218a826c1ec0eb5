"""Finding a quote in its source, for `quoted` and `date`. `quotable.py` is the way in."""
