"""What a source of memory gives the Librarian."""

from pydantic import BaseModel, Field


class Passage(BaseModel):
    """Something that can be read and cited."""

    reference: str = Field(description="What finds it again, such as a note's permalink.")
    title: str
