"""What stops an audit."""


class Unauditable(Exception):
    """A block or a move can be called neither balanced nor wrong. The message says why."""


class Unsettled(Unauditable):
    """The kernel's chain is still on its way to the posterior."""


class TooCostly(Unauditable):
    """The block has been called as often as its audit may."""
