"""The two ways in which a check ends without a proof."""


class Rejected(Exception):
    """The sketch is at fault: this is a wrong answer."""


class Fault(Exception):
    """The checker or the problem is at fault: nothing is known about the sketch."""
