"""instructor or pydantic-ai on one task. Runs in the library's own environment.

It reads the job from stdin, and prints each item's accepted answer, or null. Its validator asks the
quest's own gate, so that the rules and their messages are those that reins has.
"""

import json
import sys
from collections.abc import Callable
from urllib.request import urlopen

from pydantic import BaseModel, create_model, model_validator

JOB = json.load(sys.stdin)
FIELDS = dict.fromkeys(JOB["fields"], (str | None, ...))


def complaint(key: str, answer: BaseModel) -> str:
    body = json.dumps({"key": key, "reply": answer.model_dump_json()}).encode()
    with urlopen(f"{JOB['url']}/complaint", body) as response:
        return json.load(response)


def with_instructor() -> Callable[[str, str], BaseModel | None]:
    import instructor
    from instructor.core import InstructorRetryException

    client = instructor.from_provider(
        f"ollama/{JOB['model']}", base_url=f"{JOB['url']}/v1", mode=instructor.Mode.JSON_SCHEMA
    )

    def solve(key: str, task: str) -> BaseModel | None:
        def check(answer: BaseModel) -> BaseModel:
            if problem := complaint(key, answer):
                raise ValueError(problem)
            return answer

        validators = {"check": model_validator(mode="after")(check)}
        try:
            return client.create(
                response_model=create_model("Answer", __validators__=validators, **FIELDS),
                messages=[
                    {"role": "system", "content": JOB["system"]},
                    {"role": "user", "content": task},
                ],
                max_retries=JOB["tries"] - 1,
            )
        except InstructorRetryException as error:
            if len(error.failed_attempts) != JOB["tries"]:
                raise
            return None

    return solve


def with_pydantic_ai() -> Callable[[str, str], BaseModel | None]:
    from pydantic_ai import Agent, ModelRetry, NativeOutput, RunContext, UnexpectedModelBehavior
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.providers.ollama import OllamaProvider

    agent = Agent(
        OllamaModel(JOB["model"], provider=OllamaProvider(base_url=f"{JOB['url']}/v1")),
        output_type=NativeOutput(create_model("Answer", **FIELDS)),
        instructions=JOB["system"],
        deps_type=str,
        retries=JOB["tries"] - 1,
    )

    @agent.output_validator
    def check(context: RunContext[str], answer: BaseModel) -> BaseModel:
        if problem := complaint(context.deps, answer):
            raise ModelRetry(problem)
        return answer

    def solve(key: str, task: str) -> BaseModel | None:
        try:
            return agent.run_sync(task, deps=key).output
        except UnexpectedModelBehavior:
            return None

    return solve


if __name__ == "__main__":
    solve = {"instructor": with_instructor, "pydantic-ai": with_pydantic_ai}[sys.argv[1]]()
    answers = [solve(key, task) for key, task in JOB["tasks"].items()]
    print(json.dumps([answer and answer.model_dump() for answer in answers]))
