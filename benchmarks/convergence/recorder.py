"""What stands between every contender and Ollama: it counts tokens, and keeps each reply on disk.

A request that was made before is answered from the disk, so a run can resume, and contenders that
ask the same thing get the same reply.
"""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

MOST_TOKENS = 60
RETRY_TEMPERATURE = 0.8


class Recorder:
    def __init__(self, ollama: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._url, self._folder = f"{ollama}/api/chat", folder
        self.tokens = 0

    def ask(self, model: str, messages: list, schema: dict | None, options: dict) -> dict:
        """Take and return what Ollama's own API does."""
        options = {"seed": 0, **options, "num_predict": MOST_TOKENS}
        if options.get("temperature") == 0:
            options |= {"temperature": 0, "seed": 0}
        body = {
            "model": model,
            "messages": [{"role": m["role"], "content": m["content"]} for m in messages],
            "format": schema,
            "options": dict(sorted(options.items())),
            "stream": False,
        }
        data = json.dumps(body).encode()
        kept = self._folder / f"{hashlib.sha256(data).hexdigest()}.json"
        if not kept.exists():
            with build_opener(ProxyHandler({})).open(Request(self._url, data)) as response:
                kept.write_text(json.dumps({"request": body, "reply": json.load(response)}))
        reply = json.loads(kept.read_text())["reply"]
        self.tokens += reply["prompt_eval_count"] + reply["eval_count"]
        return reply

    def chat(self, body: dict) -> dict:
        return self.ask(body["model"], body["messages"], body.get("format"), body["options"])

    def completion(self, body: dict) -> dict:
        """Serve a re-ask library, whose retries are warmed: left cold, they only repeat."""
        retries = sum(message["role"] == "assistant" for message in body["messages"])
        schema = _plain(body["response_format"]["json_schema"]["schema"])
        reply = self.ask(body["model"], body["messages"], schema, sampling(retries))
        read, written = reply["prompt_eval_count"], reply["eval_count"]
        choice = {"index": 0, "message": reply["message"], "finish_reason": "stop"}
        usage = {"prompt_tokens": read, "completion_tokens": written}
        return {
            "id": "recorded",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [choice],
            "usage": usage | {"total_tokens": read + written},
        }


def sampling(retries: int) -> dict:
    return {"temperature": RETRY_TEMPERATURE if retries else 0, "seed": retries}


def _plain(schema: dict) -> dict:
    """Spell Pydantic's schema as the quests do. The grammar is the same, and so is the key."""
    fields = schema["properties"].items()
    properties = {name: {"type": [kind["type"] for kind in f["anyOf"]]} for name, f in fields}
    return {"type": "object", "required": schema["required"], "properties": properties}


@contextmanager
def serving(routes: dict[str, Callable[[dict], object]]) -> Iterator[str]:
    """Answer POSTs of JSON on loopback, and yield the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            data = json.dumps(routes[self.path](body)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *arguments: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
