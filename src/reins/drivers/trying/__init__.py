"""`try`: an answer, a few items or several models, with nothing recorded."""
