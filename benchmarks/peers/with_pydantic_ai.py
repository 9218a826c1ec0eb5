"""pydantic-ai, on the SDK's aiohttp transport and uvloop. ModelRetry is its re-ask."""

import job
import uvloop
from openai import AsyncOpenAI, DefaultAioHttpClient
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, NativeOutput, RunContext
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


class Contact(BaseModel):
    email: str


async def is_right(context: RunContext[str], contact: Contact) -> Contact:
    if fault := job.fault_in(contact.email, context.deps):
        raise ModelRetry(fault)
    return contact


async def main() -> None:
    async with AsyncOpenAI(http_client=DefaultAioHttpClient()) as openai:
        agent = Agent(
            OpenAIChatModel("bench", provider=OpenAIProvider(openai_client=openai)),
            instructions=job.MANUAL,
            output_type=NativeOutput(Contact),
            deps_type=str,
            retries=job.TRIES - 1,
        )
        agent.output_validator(is_right)

        async def extract(item: dict) -> str:
            return (await agent.run(job.prompt_for(item), deps=item["text"])).output.email

        await job.work_through(extract)


uvloop.run(main())
