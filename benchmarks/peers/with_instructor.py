"""instructor, on the SDK's aiohttp transport and uvloop. A validator's error is its re-ask."""

from contextvars import ContextVar

import instructor
import job
import uvloop
from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic import field_validator

# Passing `context=` would also have every prompt compiled as a template, for a fifth of the time.
text: ContextVar[str] = ContextVar("text")


class Contact(instructor.ResponseSchema):  # a plain BaseModel would be subclassed at every call
    email: str

    @field_validator("email")
    @classmethod
    def is_right(cls, email: str) -> str:
        if fault := job.fault_in(email, text.get()):
            raise ValueError(fault)
        return email


async def main() -> None:
    async with AsyncOpenAI(http_client=DefaultAioHttpClient()) as openai:
        client = instructor.from_openai(openai, mode=instructor.Mode.JSON_SCHEMA)

        async def extract(item: dict) -> str:
            text.set(item["text"])
            contact = await client.create(
                model="bench",
                response_model=Contact,
                messages=[
                    {"role": "system", "content": job.MANUAL},
                    {"role": "user", "content": job.prompt_for(item)},
                ],
                max_retries=job.TRIES,
            )
            return contact.email

        await job.work_through(extract)


uvloop.run(main())
