"""Which values are shown as black and as white."""

from dataclasses import dataclass, field

Span = tuple[float, float]
RAW = "raw frame"


@dataclass
class Levels:
    """Each kind of picture follows its own values until its levels are locked."""

    locked: dict[str, Span] = field(default_factory=dict)
    """By the name of the view, or `RAW`."""
    shared: bool = True
    """Whether a picture that is compared with takes the levels of the one on the right."""

    def of(self, view: str, own: Span) -> Span:
        return self.locked.get(view, own)

    def lock(self, view: str, span: Span) -> None:
        if not span[0] < span[1]:
            raise ValueError("the black level must be below the white one")
        self.locked[view] = span

    def unlock(self, view: str) -> None:
        self.locked.pop(view, None)
