"""A base for results whose text says something that their fields do not."""

from __future__ import annotations

from pydantic import BaseModel, computed_field


class WithMessage(BaseModel):
    """Some clients show a model the structured content alone, so a hint must be a field too."""

    @computed_field(description="A hint or a summary, or empty.")  # type: ignore[prop-decorator]
    @property
    def message(self) -> str:
        return self.says()

    def says(self) -> str:
        raise NotImplementedError

    def listing(self) -> str:
        """The result's data, as its text shows it after the message."""
        return ""

    def as_text(self) -> str:
        return "\n\n".join(filter(None, [self.message, self.listing()]))
