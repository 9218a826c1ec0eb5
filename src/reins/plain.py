"""Writing the values that users' Python code hands over as JSON."""

from typing import Any

import msgspec


def as_plain(value: Any) -> Any:
    """Return plain data for a value that msgspec does not know, or raise TypeError."""
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):  # Pydantic's
            return value.model_dump(mode="json")
        if hasattr(value, "tolist"):  # NumPy's numbers and arrays
            return value.tolist()
        if hasattr(value, "isoformat"):
            return value.isoformat()
        if hasattr(value, "__fspath__"):
            return str(value)
    raise TypeError(f"a {type(value).__name__} cannot be stored as JSON")


encode = msgspec.json.Encoder(enc_hook=as_plain, decimal_format="number").encode
