"""`local:`, a Hugging Face model in this process, with no server and no key."""

import asyncio
import threading
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from reins.backends.backend import Backend, BackendError, Options, Trouble
from reins.errors import explain, needs_extra
from reins.threads import Threads
from reins.turn.log import Reply, Request, Usage

if TYPE_CHECKING:
    from reins.backends.local_model import LocalModel


class LocalOptions(Options, frozen=True):
    temperature: Annotated[float, Meta(ge=0, le=100)] | None = None
    seed: Annotated[int, Meta(ge=0, le=2**62)] = 0
    max_tokens: Annotated[int, Meta(ge=1)] = 1024
    device: str | None = None
    schema: bool = True
    narrow: bool = True


class Local(Backend):
    options_type = LocalOptions
    default_name = "HuggingFaceTB/SmolLM2-360M-Instruct"
    most_calls = 1

    def __init__(self, name: str, options: LocalOptions) -> None:
        super().__init__(name, options)
        self._threads = Threads()
        self._model: LocalModel | None = None
        self._one_at_a_time = threading.Lock()

    @classmethod
    def diagnose(cls) -> str | None:
        if all(map(find_spec, ("torch", "transformers", "llguidance"))):
            return None
        return needs_extra("it", "local")

    def price(self, usage: Usage) -> float:
        return 0.0

    async def open(self) -> None:
        if fix := self.diagnose():
            raise BackendError(Trouble.FATAL, f"{fix}, or name another backend with --model")
        try:
            self._model = await self._threads.wait_for(self._load)
        except Exception as error:
            problem = explain(error).splitlines()[0]
            raise BackendError(
                Trouble.FATAL, f"cannot load it: {problem}; check its name"
            ) from error

    def _load(self) -> LocalModel:
        from reins.backends.local_model import LocalModel

        return LocalModel(self.name, self.options.device)

    def sampling(self, request: Request) -> dict[str, Any]:
        seed = self.options.seed + request.sampling["seed"]
        return request.sampling | super().sampling(request) | {"seed": seed}

    async def generate(self, request: Request) -> Reply:
        cancelled = threading.Event()

        def run() -> Reply:
            assert self._model
            schema = request.schema if self.options.schema else None
            with self._one_at_a_time:
                return self._model.answer(request, schema, cancelled, **self.sampling(request))

        try:
            return await asyncio.to_thread(run)
        except BackendError:
            raise
        except Exception as error:
            raise BackendError(Trouble.PASSING, explain(error)) from error
        finally:
            cancelled.set()
