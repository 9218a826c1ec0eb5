"""Curator, on its own OpenAI backend with the rate limits out of reach. It has no re-ask.

Its docs advise `response_format` for an extraction. With `bare` it is given none, which is quicker.
"""

import importlib.util
import json
import logging
import os
import sys
from pathlib import Path

import job
from pydantic import BaseModel

IS_BARE = "bare" in sys.argv
# It would download a tokenizer, of which litellm ships a copy.
LITELLM = Path(importlib.util.find_spec("litellm").origin).parent
os.environ["TIKTOKEN_CACHE_DIR"] = str(LITELLM / "litellm_core_utils/tokenizers")
os.environ["CURATOR_DISABLE_RICH_DISPLAY"] = os.environ["TQDM_DISABLE"] = "1"

from bespokelabs import curator  # noqa: E402


class Contact(BaseModel):
    email: str


class Extractor(curator.LLM):
    response_format = None if IS_BARE else Contact

    def prompt(self, input: dict) -> str:
        return job.prompt_for(input)

    def parse(self, input: dict, response: str | Contact) -> dict:
        email = json.loads(response)["email"] if IS_BARE else response.email
        return {"id": input["id"], "email": email, "ok": not job.fault_in(email, input["text"])}


logging.getLogger("curator").setLevel(logging.WARNING)
extractor = Extractor(
    "bench" if IS_BARE else "gpt-4o-mini",  # it sends a schema only to a model that it knows
    backend="openai",
    system_prompt=job.MANUAL,
    backend_params={
        "max_concurrent_requests": job.IN_FLIGHT,
        "max_requests_per_minute": 10**7,
        "max_tokens_per_minute": 10**12,
    },
)
rows = extractor(job.read_items()).dataset
job.hand_in((row["id"], row["email"]) for row in rows if row["ok"])
