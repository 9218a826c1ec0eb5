"""The contract that every HTTP backend keeps, through `reins loop` and its own wire format."""

import json
import time

import pytest
from support import Response, contacts, number_in, right, solve
from wires import CACHED, KEY, TOKENS_IN, TOKENS_OUT, WIRES, Raw, loop
from wires import serve as serve
from wires import service as service

PRICED = "price_in=2&price_out=10&price_cached=0.5"
COUNTS = (TOKENS_IN, TOKENS_OUT)


def verdicts(quest):
    return [turn["verdict"] for turn in quest.log("k0")]


def counts(turn):
    return turn["tokens_in"], turn["tokens_out"]


def test_success(quest, service):
    asked = quest.run("next", "--json", code=0).json
    loop(quest, service, options=PRICED)
    (received,), wire = service.received, service.wire
    header, credential = wire.credential
    assert (received.path, received.headers[header]) == (wire.path, credential)
    assert wire.system(received.body) == asked["system"]
    assert wire.prompt(received.body) == asked["prompt"]
    assert wire.schema(received.body)["properties"] == {"email": {"type": "string"}}
    assert ("temperature" in json.dumps(received.body)) == (wire.scheme == "ollama")
    assert quest.results()[0]["answer"] == json.loads(right(0))
    (turn,) = quest.log("k0")
    cached = 0 if wire.scheme == "ollama" else CACHED
    assert (turn["model"], counts(turn)) == (service.model, COUNTS)
    dollars = ((TOKENS_IN - cached) * 2 + cached * 0.5 + TOKENS_OUT * 10) / 1e6
    assert turn["cost"] == pytest.approx(dollars)


@pytest.mark.parametrize("text", [right(0), ""])
def test_a_cut_off_answer_fails_however_it_looks(quest, service, text):
    service.script(service.wire.cut_off(text))
    loop(quest, service)
    assert verdicts(quest) == ["FAIL", "PASS"]
    assert "root cause = truncated" in quest.log("k0")[0]["feedback"]


@pytest.mark.parametrize("scheme", sorted(WIRES.keys() - {"ollama"}))  # which has no way to refuse
@pytest.mark.parametrize("kind", [0, 1])
def test_a_refusal_sets_the_item_aside_and_is_paid_for(quest, serve, scheme, kind):
    service = serve(scheme)
    service.script(service.wire.refusals()[kind])
    ran = loop(quest, service, "--max-items", 3, options=PRICED, code=5)
    assert "set aside" in ran.err
    assert quest.states() == {"PASS": 2, "TODO": 1}
    (turn,) = quest.log("k0")
    assert "refused" in turn["error"]
    assert (counts(turn), turn["cost"]) == (COUNTS, quest.log("k1")[0]["cost"])


def test_an_empty_reply_is_a_fail(quest, service):
    service.script("")
    loop(quest, service)
    assert verdicts(quest) == ["FAIL", "PASS"]
    assert "root cause = format" in quest.log("k0")[0]["feedback"]


def test_missing_usage_is_unknown_not_zero(quest, service):
    service.script(service.wire.uncounted(right(0)))
    loop(quest, service, options=PRICED)
    (turn,) = quest.log("k0")
    assert (turn["verdict"], counts(turn), turn["cost"]) == ("PASS", (None, None), None)


@pytest.mark.parametrize("nonsense", ["-1", '"many"', str(10**30), "[]"])
def test_a_nonsensical_count_does_not_cost_the_answer(quest, service, nonsense):
    body = json.dumps(service.wire.reply(right(0)))
    for count in (TOKENS_IN, TOKENS_IN - CACHED - 5):
        body = body.replace(f": {count},", f": {nonsense},")
    service.script(Response(body=body.encode()))
    loop(quest, service)
    assert [(turn["verdict"], turn["tokens_in"]) for turn in quest.log("k0")] == [("PASS", None)]


def test_an_error_inside_a_200_outweighs_the_answer_beside_it(quest, service):
    error = service.wire.error(502, "the upstream fell over").body
    service.script(error, service.wire.reply(right(0)) | error)
    loop(quest, service)
    bare, beside, _ = quest.log("k0")
    assert verdicts(quest) == [None, None, "PASS"]
    assert "the upstream fell over" in bare["error"]
    assert counts(beside) == COUNTS


def test_a_rate_limit_is_waited_out(quest, service):
    service.script(service.wire.rate_limit(0.01))
    loop(quest, service, "--max-errors", 1)
    assert verdicts(quest) == [None, "PASS"]
    assert quest.results()[0]["tries"] == 0


def test_the_wait_that_a_rate_limit_asks_for_is_read(quest, service):
    service.script(service.wire.rate_limit(3600))
    assert "within ten minutes" in loop(quest, service, code=5).err
    assert len(service.received) == 1


@pytest.mark.parametrize(("fault", "fix"), [("no_credit", "raise"), ("bad_key", "_API_KEY")])
def test_no_credit_or_a_bad_key_stops_the_loop_at_once(quest, service, fault, fix):
    service.script(getattr(service.wire, fault)())
    assert fix in loop(quest, service, "--max-items", 3, code=5).err
    assert (len(service.received), quest.states()) == (1, {"TODO": 3})


def test_an_unknown_model_stops_the_loop_at_once(quest, service):
    service.script(service.wire.error(404, "no such thing"))
    assert "check the model's name" in loop(quest, service, code=5).err
    assert len(service.received) == 1


def test_overload_passes(quest, service):
    service.script(*[service.wire.overload()] * 2)
    loop(quest, service)
    assert verdicts(quest) == [None, None, "PASS"]
    assert quest.results()[0]["tries"] == 0


def test_overflow_sets_the_item_aside_after_one_call(quest, service):
    service.script(service.wire.overflow())
    assert "set aside" in loop(quest, service, "--max-items", 3, code=5).err
    assert (verdicts(quest), quest.states()) == ([None], {"PASS": 2, "TODO": 1})


def stream_first(service, pieces):
    def answer(prompt):
        service.answer = solve
        raise Raw(pieces)

    service.answer = answer


def test_the_deadline_holds_against_a_drip(quest, service):
    def drip():
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        while True:
            time.sleep(0.02)
            yield b" "

    stream_first(service, drip())
    loop(quest, service, "--timeout", 0.3, "--max-errors", 50)
    assert "no answer within" in quest.log("k0")[0]["error"]
    assert quest.states()["PASS"] == 1


def test_an_endless_reply_is_dropped_at_the_size_cap(quest, serve):
    def flood():
        yield b"HTTP/1.1 200 OK\r\n\r\n"
        while True:
            yield b" " * 1_000_000

    service = serve("openai")
    stream_first(service, flood())
    loop(quest, service)
    assert "larger than 32,000,000 bytes" in quest.log("k0")[0]["error"]


def test_a_broken_reply_is_a_passing_error(quest, service):
    bodies = [b"", b"<html>Welcome</html>", b"null", b"{}", b"[" * 100_000, b'{"a": "\xff']
    service.script(*(Response(body=body) for body in bodies))
    loop(quest, service, "--max-errors", 10)
    assert verdicts(quest) == [*[None] * len(bodies), "PASS"]


@pytest.mark.parametrize(
    "sent", [b"", b"no protocol\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"]
)
def test_a_broken_connection_is_a_passing_error(quest, serve, sent):
    service = serve("openai")
    stream_first(service, [sent])
    loop(quest, service)
    assert verdicts(quest) == [None, "PASS"]


@pytest.mark.parametrize(
    ("scheme", "ending"),
    [("anthropic", "schema_enforcement_failed"), ("gemini", "MALFORMED_RESPONSE")],
)
def test_an_answer_that_the_service_disowns_is_not_judged(quest, serve, scheme, ending):
    service = serve(scheme)
    service.script(service.wire.reply(right(0), ending))
    loop(quest, service)
    assert verdicts(quest) == [None, "PASS"]
    assert counts(quest.log("k0")[0]) == COUNTS


def test_ollama_giving_up_on_a_repeated_token_is_a_cut(quest, serve):
    service = serve("ollama")
    service.script(service.wire.reply(right(0), None) | {"done": False})
    loop(quest, service)
    assert "repeated tokens" in quest.log("k0")[0]["feedback"]


def test_an_items_words_in_an_error_do_not_stop_the_loop(quest, service):
    alarming = "insufficient_quota: Credit balance is too low, incorrect API key, does not support"
    items = contacts(3)
    items[1]["text"] += f" {alarming}"
    quest.write("items.jsonl", items)
    quest.run("scan", "--update", code=0)
    service.answer = lambda prompt: (
        service.wire.error(400, f"cannot use {prompt}") if number_in(prompt) == 1 else solve(prompt)
    )
    assert "set aside" in loop(quest, service, "--max-items", 3, code=5).err
    assert quest.states() == {"PASS": 2, "TODO": 1}


def escaped(key):
    return "".join(f"\\u{ord(character):04X}" for character in key)


def assert_hidden(quest, service, ran, trace="[hidden]"):
    shown = [ran.out, ran.err, quest.run("log", "k0").out, json.dumps(quest.log("k0"))]
    shown += [json.dumps(received.body) for received in service.received]
    shown += [p.read_bytes().decode("latin-1") for p in quest.path.rglob("*") if p.is_file()]
    assert any(trace in text for text in shown)
    for piece in ("sk-test", "0123456789", "mnopqrstuv", "u0073"):
        assert not any(piece in text for text in shown)


def test_an_echoed_key_is_never_shown_stored_or_sent_on(quest, service):
    wire = service.wire

    def spelt(body, spelling):
        return json.dumps(body).replace(KEY, spelling).encode()

    error, answer = wire.error(500, f"bad {KEY}").body, wire.reply(json.dumps({"email": KEY}))
    service.script(
        Response(500, error),
        Response(200, spelt(error, escaped(KEY))),
        Response(500, spelt(error, KEY.replace("/", "\\/"))),
        Response(500, spelt({"raw": json.dumps({"key": KEY})}, KEY.replace("/", "\\\\/"))),
        Response(500, spelt(error, KEY.replace("/", "%2F").replace("+", "%2b"))),
        Response(200, f"<p>{KEY}</p>".encode()),
        wire.error(500, f"clipped by the server: {KEY[:24]}..."),
        *(wire.error(500, "x" * (500 - kept) + KEY) for kept in (7, 20)),
        answer,
        wire.reply(f'{{"email": "{escaped(KEY)}"}}'),
        wire.error(401, f"bad {KEY}"),
    )
    ran = loop(quest, service, "--max-errors", 20, code=5)
    assert verdicts(quest) == [*[None] * 9, "FAIL", "FAIL", None]
    assert_hidden(quest, service, ran)


def test_a_key_echoed_in_place_of_a_status_line_is_hidden(quest, serve):
    service = serve("openai")
    stream_first(service, [f"{KEY}\r\n\r\n".encode()])
    assert_hidden(quest, service, loop(quest, service), trace="invalid HTTP")


def test_a_placeholder_key_is_left_in_an_honest_answer(quest, serve, monkeypatch):
    service = serve("openai")
    monkeypatch.setenv("OPENAI_API_KEY", "mill.example")
    loop(quest, service)
    assert quest.results()[0]["answer"] == {"email": "user0@mill.example"}
