"""Generating text."""

from __future__ import annotations

import json
import queue
import sys
import threading
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, TypedDict

from wick import _native
from wick._arguments import limit, listed
from wick._hooks import Error

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Sampling(TypedDict, total=False):
    max_tokens: int | None
    temperature: float
    top_k: int | None
    top_p: float | None
    stop_tokens: Iterable[int | str]
    ignore_eos: bool


class Conversation:
    """One text or chat, from `Model.conversation`. Each prompt and reply is added to what went before."""

    __module__ = "wick"

    def __init__(self, handle: object) -> None:
        self._handle = handle

    def generate(self, prompt: str, **sampling: Unpack[Sampling]) -> dict[str, Any]:
        """The reply, with the keys of `wick generate --json`, such as "text"."""
        return self._reply(prompt, None, **sampling)

    def stream(self, prompt: str, **sampling: Unpack[Sampling]) -> Generator[str, None, dict[str, Any]]:
        """Yields the reply's text as it is made, and returns the reply. Closing it ends the reply there."""
        events: queue.SimpleQueue[str | dict[str, Any] | BaseException] = queue.SimpleQueue()
        answers: queue.SimpleQueue[bool] = queue.SimpleQueue()

        def listen(text: str) -> bool:
            events.put(text)
            return answers.get()  # so that the conversation never holds text that the reader has not seen

        def work() -> None:
            try:
                events.put(self._reply(prompt, listen, **sampling))
            except BaseException as error:
                events.put(error)

        # C calls back with each token, and only another thread can turn that into a generator.
        worker = threading.Thread(target=work, name="wick-stream", daemon=True)
        worker.start()
        try:
            while isinstance(event := events.get(), str):
                if event:
                    yield event
                answers.put(True)
        finally:
            answers.put(False)
            if not sys.is_finalizing():  # by then the worker can no longer run
                worker.join()
        if isinstance(event, BaseException):
            raise event
        return event

    def reset(self) -> None:
        """Forgets all that was said, and starts from the seed again."""
        _native.reset_conversation(self._handle)

    def _reply(
        self,
        prompt: str,
        listen: Callable[[str], bool] | None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float | None = None,
        stop_tokens: Iterable[int | str] = (),
        ignore_eos: bool = False,
    ) -> dict[str, Any]:
        if top_p == 0:  # which C takes for no limit
            raise Error("top_p is 0; it must be above 0 and at most 1", "out_of_range")
        reply: dict[str, Any] = json.loads(
            _native.generate(
                self._handle,
                prompt,
                listen,
                limit("max_tokens", max_tokens),
                temperature,
                limit("top_k", top_k),
                top_p or 0.0,
                listed(stop_tokens),
                ignore_eos,
            )
        )
        return reply
