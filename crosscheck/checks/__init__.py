"""One module a check: the work it asks for and its judgement."""
