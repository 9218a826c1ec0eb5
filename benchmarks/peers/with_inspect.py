"""Inspect, with no display or live log, and one write of its log. A solver does the re-ask."""

import json

import job
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log_samples
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.solver import Generate, TaskState, solver
from openai import DefaultAioHttpClient


@solver
def until_right():
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.messages.insert(0, ChatMessageSystem(content=job.MANUAL))
        for _ in range(job.TRIES):
            state = await generate(state)
            email = json.loads(state.output.completion)["email"]
            if not (fault := job.fault_in(email, state.input_text)):
                state.metadata["email"] = email
                break
            state.messages.append(ChatMessageUser(content=fault))
        return state

    return solve


def passes_in(location: str):
    for sample in read_eval_log_samples(location):
        yield sample.id, sample.metadata["email"]


samples = [Sample(job.prompt_for(item), id=item["id"]) for item in job.read_items()]
[log] = eval(
    Task(samples, solver=until_right()),
    model="openai-api/openai/bench",
    model_args={"http_client": DefaultAioHttpClient()},
    max_connections=job.IN_FLIGHT,
    display="none",
    ctl_server=False,
    score=False,
    log_realtime=False,
    log_buffer=len(samples),
    log_header_only=True,
)
job.hand_in(passes_in(log.location))
