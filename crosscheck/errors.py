"""The errors that users see."""


class InputError(ValueError):
    """Bad arguments, data or files. The message names the cause in one line."""


class SubjectFault(Exception):
    """The tested code raised, or returned what no right sampler could: a failure, not an error."""

    def __init__(self, reason: str, quantity: str = "", case: object = None) -> None:
        super().__init__(reason, quantity, case)
        self.reason, self.quantity, self.case = reason, quantity, case


class Breakdown(SubjectFault):
    """Numbers overflow or never move, as a right kernel's may when it starts far out in a tail."""


class NotApplicable(Exception):
    """A check cannot apply to this subject or model. The message says why."""


class Unrecoverable(Exception):
    """Some draws do not pin down the variables that were to be recovered from them."""


class Unsound(Exception):
    """The reference cannot be trusted. The reason says why, and what to change."""

    def __init__(self, symptom: str, advice: str = "", multimodal: bool = False) -> None:
        super().__init__(symptom, advice, multimodal)
        self.symptom, self.multimodal = symptom, multimodal
        self.reason = f"{symptom}: {advice}" if advice else symptom


class WorkLost(Exception):
    """A task never finished: its worker died, ran out of time or was interrupted."""

    def __init__(self, reason: str, crashed: bool = False) -> None:
        super().__init__(reason, crashed)
        self.reason, self.crashed = reason, crashed
