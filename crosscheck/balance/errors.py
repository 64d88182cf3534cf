"""What stops an audit."""


class Unauditable(Exception):
    """A block or one of its moves can be called neither balanced nor wrong. The message says why."""


class TooCostly(Unauditable):
    """The block has been called as often as its audit may."""
