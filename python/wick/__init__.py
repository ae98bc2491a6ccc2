"""Wick compiles a PyTorch model and runs it. docs/python.md in its repository is the reference."""

from wick._compile import compile
from wick._conversation import Conversation
from wick._hooks import Error, Note
from wick._model import Method, Model, diff, load
from wick._native import VERSION as _VERSION
from wick._report import Report
from wick._signature import Port

__all__ = ["Conversation", "Error", "Method", "Model", "Note", "Port", "Report", "compile", "diff", "load"]
__version__ = _VERSION
