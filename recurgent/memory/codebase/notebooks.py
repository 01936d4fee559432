"""The cells of a Jupyter notebook, without their outputs."""

from __future__ import annotations

from pydantic import BaseModel, ValidationError


class _Cell(BaseModel):
    cell_type: str
    source: str | list[str] = ""


class _Language(BaseModel):
    file_extension: str = ".py"


class _Metadata(BaseModel):
    language_info: _Language = _Language()


class _Notebook(BaseModel):
    """The parts of a notebook's JSON that are read."""

    cells: list[_Cell]
    metadata: _Metadata = _Metadata()


def cells_of(text: str) -> list[tuple[str, str]]:
    """Each cell's text, and the ending that a file of such text has. Raises ValueError."""
    try:
        notebook = _Notebook.model_validate_json(text)
    except ValidationError:
        raise ValueError("it is not a notebook of format 4, or has a merge conflict") from None
    endings = {"code": notebook.metadata.language_info.file_extension, "markdown": ".md"}
    return [("".join(cell.source), endings.get(cell.cell_type, ".txt")) for cell in notebook.cells]
