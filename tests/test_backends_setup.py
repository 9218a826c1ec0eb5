"""From a model string and the environment to a request: options, keys, addresses and proxies."""

import base64
import gzip
import json
import socket
import ssl

import pytest
import trustme
from support import Response, completion, right
from wires import KEY, WIRES, loop, without
from wires import proxy as proxy
from wires import serve as serve

from reins import ReinsError, Request
from reins.backends import endpoint
from reins.backends.registry import backend_for
from reins.backends.transport import MAX_REPLY_BYTES

SAMPLING = "temperature=0&top_p=0.5&max_tokens=64&schema=false"
PLAIN = {"temperature": 0, "top_p": 0.5}


@pytest.mark.parametrize(
    ("scheme", "options", "sent"),
    [
        ("openai", "seed=7", {**PLAIN, "max_tokens": 64, "seed": 7}),
        (
            "openai",
            "limit_field=max_completion_tokens&think=false",
            {
                **PLAIN,
                "max_completion_tokens": 64,
                "chat_template_kwargs": {"enable_thinking": False},
            },
        ),
        ("xai", "reasoning_effort=low", {**PLAIN, "max_tokens": 64, "reasoning_effort": "low"}),
        (
            "anthropic",
            "reasoning_effort=low",
            {**PLAIN, "max_tokens": 64, "output_config": {"effort": "low"}},
        ),
        (
            "ollama",
            "think=false&num_ctx=8192",
            {"think": False, "options": {**PLAIN, "num_predict": 64, "num_ctx": 8192}},
        ),
        ("ollama", "think=high", {"think": "high", "options": {**PLAIN, "num_predict": 64}}),
        *(
            (
                "gemini",
                option,
                {"temperature": 0, "topP": 0.5, "maxOutputTokens": 64, "thinkingConfig": thinking},
            )
            for option, thinking in {
                "thinking_budget=0": {"thinkingBudget": 0},
                "reasoning_effort=low": {"thinkingLevel": "LOW"},
            }.items()
        ),
    ],
)
def test_options_go_where_the_service_reads_them(quest, serve, scheme, options, sent):
    service = serve(scheme)
    loop(quest, service, options=f"{SAMPLING}&{options}")
    body = service.received[0].body
    settings = without(body, "model", "messages", "system", "stream", "truncate", "shift")
    assert body.get("generationConfig", settings) == sent


def test_openai_itself_gets_the_newer_name_of_the_output_limit():
    body = backend_for("openai:o3?max_tokens=9").body(Request("", "task"), None)
    assert without(body, "model", "messages") == {"max_completion_tokens": 9}


def test_anthropic_is_asked_to_cache_a_long_manual(quest, serve):
    service = serve("anthropic")
    text = (quest.path / "quest.toml").read_text()
    quest.write("quest.toml", text.replace("You extract", "Take care. " * 500))
    loop(quest, service)
    (block,) = service.received[0].body["system"]
    assert block["cache_control"] == {"type": "ephemeral"}
    assert block["text"].startswith("Take care.")
    assert service.received[0].headers["anthropic-version"] == "2023-06-01"


@pytest.mark.parametrize(
    ("model", "told"),
    [
        ("opnai:m", "did you mean `openai`"),
        ("gemini:", "needs the name of a model"),
        ("xai:a\nb", "control character"),
        ("openai:m?temprature=0", "did you mean `temperature`"),
        ("anthropic:m?seed=1", "unknown key `seed`"),
        ("openai:m?temperature=nan", "`temperature`"),
        ("openai:m?max_tokens=0", "`max_tokens`"),
        (f"openai:m?seed={10**20}", "`seed`"),
        ("openai:m?seed=1&seed=2", "given twice"),
        ("ollama:m?think", "`think`"),
        ("openai:m?price_in=1", "both `price_in` and `price_out`"),
        ("openai:m?price_in=-1&price_out=1", "`price_in`"),
    ],
)
def test_a_bad_model_string_is_refused(model, told):
    with pytest.raises(ReinsError, match=told):
        backend_for(model)


@pytest.mark.parametrize("scheme", WIRES)
def test_a_hosted_service_without_a_key_is_never_called(quest, proxy, monkeypatch, scheme):
    monkeypatch.setenv("OLLAMA_HOST", "https://ollama.com")
    ran = quest.run("loop", "--model", f"{scheme}:fake", code=5)
    assert WIRES[scheme].key_name in ran.err
    assert (proxy.received, quest.status()["turns"]) == ([], 0)


@pytest.mark.parametrize(
    ("scheme", "environment", "header", "sent"),
    [
        ("openai", {"OPENAI_API_KEY": ""}, "Authorization", None),
        ("openai", {"OPENAI_API_KEY": " pasted\r\n"}, "Authorization", "Bearer pasted"),
        ("gemini", {"GOOGLE_API_KEY": "preferred"}, "x-goog-api-key", "preferred"),
        (
            "anthropic",
            {"ANTHROPIC_API_KEY": "", "ANTHROPIC_AUTH_TOKEN": "gateway"},
            "Authorization",
            "Bearer gateway",
        ),
    ],
)
def test_keys_are_read_as_the_makers_read_them(
    quest, serve, monkeypatch, scheme, environment, header, sent
):
    service = serve(scheme)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    loop(quest, service)
    assert service.received[0].headers[header] == sent


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_API_KEY", "hunter2\nX-More: 1"),
        ("OPENAI_BASE_URL", "ana:hunter2@llm.example/v1"),
        ("OPENAI_BASE_URL", "http://ana:hunter2@llm.example:port/v1"),
        ("OLLAMA_HOST", "box:hunter2"),
    ],
)
def test_an_unusable_variable_is_named_but_not_shown(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ReinsError, match=name) as raised:
        backend_for(f"{name.partition('_')[0].lower()}:m")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("host", "base"),
    [
        ("", "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        ("[::1]", "http://[::1]:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("https://box/", "https://box"),
        ("box:9000/prefix/", "http://box:9000/prefix"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, base):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert str(backend_for("ollama:m").url) == f"{base}/api/chat"


def test_an_address_keeps_its_path_query_and_password(quest, serve, monkeypatch):
    service = serve("openai")
    address = service.url.replace("//", "//ana:hunter2@") + "/team/v1/?api-version=2"
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    assert "only one can be sent" in loop(quest, service, code=2).err
    monkeypatch.delenv("OPENAI_API_KEY")
    loop(quest, service)
    (received,) = service.received
    assert received.path == "/team/v1/chat/completions?api-version=2"
    assert received.headers["Authorization"] == basic("ana:hunter2")


def basic(credentials):
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


def test_a_redirect_is_not_followed(quest, serve):
    elsewhere, service = serve("xai"), serve("openai")
    service.script(Response(307, headers={"Location": elsewhere.url}))
    assert "the server's address" in loop(quest, service, code=5).err
    assert elsewhere.received == []


def test_a_certificate_is_trusted_only_through_its_authority(quest, serve, monkeypatch, tmp_path):
    service, authority = serve("openai"), trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    service.socket = context.wrap_socket(service.socket, server_side=True)
    monkeypatch.setenv("OPENAI_BASE_URL", service.url.replace("http", "https"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))

    trustme.CA().cert_pem.write_to_path(tmp_path / "authority.pem")
    assert "is not trusted" in loop(quest, service, code=5).err
    assert service.received == []
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    loop(quest, service)
    assert len(service.received) == 1


def test_a_server_that_shows_an_authoritys_certificate_is_told_how_to_mend_it(
    quest, serve, monkeypatch, tmp_path
):
    service, authority, file = serve("openai"), trustme.CA(), tmp_path / "own.pem"
    file.write_bytes(authority.private_key_pem.bytes() + authority.cert_pem.bytes())
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(file)
    service.socket = context.wrap_socket(service.socket, server_side=True)
    monkeypatch.setenv("OPENAI_BASE_URL", service.url.replace("http", "https"))
    monkeypatch.setenv("SSL_CERT_FILE", str(file))
    assert "basicConstraints=CA:FALSE" in loop(quest, service, code=5).err


def test_calls_that_time_out_together_are_each_recorded_and_hung_up_on(quest, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        quest.run("loop", "--jobs", 3, "--timeout", 0.5, "--max-errors", 1, code=5)
        silent.settimeout(10)
        for key in ("k0", "k1", "k2"):
            [turn] = quest.log(key)
            assert "no answer within 0.5 s (--timeout)" in turn["error"]
            with silent.accept()[0] as call:
                call.settimeout(10)
                assert b"".join(iter(lambda: call.recv(9999), b"")).count(b"POST /") == 1


def test_a_connection_that_is_never_made_is_not_a_slow_answer(quest, monkeypatch):
    monkeypatch.setattr("reins.backends.transport.CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("OPENAI_BASE_URL", f"https://127.0.0.1:{silent.getsockname()[1]}")
        assert "cannot connect to" in quest.run("loop", "--max-errors", 1, code=5).err


def test_a_compressed_reply_is_read_and_bounded_by_its_full_size(quest, serve):
    service, zipped = serve("openai"), {"Content-Encoding": "gzip"}
    body = json.dumps(completion(right(0))).encode()
    service.script(
        Response(200, gzip.compress(body + b" " * MAX_REPLY_BYTES, 1), zipped),
        Response(200, gzip.compress(body), zipped),
    )
    loop(quest, service)
    large, small = quest.log("k0")
    assert ("larger than" in large["error"], small["verdict"]) == (True, "PASS")


def test_a_wait_that_is_not_ascii_is_ignored(quest, serve):
    service = serve("openai")
    service.script(Response(503, headers={"Retry-After": "Mo, 01 März 2027 12:00:00 GMT"}))
    loop(quest, service)
    assert [turn["verdict"] for turn in quest.log("k0")] == [None, "PASS"]


def test_only_https_needs_the_system_to_have_authorities(quest, serve, monkeypatch, tmp_path):
    service = serve("openai")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))
    loop(quest, service)
    monkeypatch.setenv("OPENAI_BASE_URL", service.url.replace("http", "https"))
    assert "SSL_CERT_FILE" in loop(quest, service, code=5).err


def test_content_in_parts_is_joined(quest, serve):
    service = serve("openai")
    reply = service.wire.reply("")
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": right(0)}]
    reply["choices"][0]["message"]["content"] = parts
    service.script(reply)
    loop(quest, service)
    assert [turn["verdict"] for turn in quest.log("k0")] == ["PASS"]


def test_this_machine_is_reached_without_the_proxy(quest, serve, proxy):
    service = serve("ollama")
    loop(quest, service)
    assert (len(service.received), proxy.received) == (1, [])


@pytest.fixture
def distant(serve, monkeypatch):
    """A service on loopback that passes for one on another machine."""
    monkeypatch.setattr(endpoint, "_is_this_machine", lambda host: False)
    return serve("openai")


def test_a_proxy_is_used_unless_no_proxy_names_the_host(quest, distant, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.url.replace("http://", "ana:hunter2@"))
    loop(quest, distant)
    monkeypatch.setenv("NO_PROXY", "other.example, 127.0.0.1")
    loop(quest, distant)
    (proxied,), (direct,) = proxy.received, distant.received
    assert proxied.path == distant.url + direct.path
    assert proxied.headers["Proxy-Authorization"] == basic("ana:hunter2")


def test_a_tunnel_is_asked_for_without_the_key(quest, distant, proxy, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", distant.url.replace("http", "https"))
    proxy.page = Response(407)
    assert "HTTPS_PROXY" in loop(quest, distant, code=5).err
    (asked,) = proxy.received
    assert asked.path == distant.url.removeprefix("http://")
    assert KEY not in str(asked.headers)


def test_a_dead_proxy_is_named_without_its_password(quest, distant, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("//", "//ana:hunter2@"))
    proxy.stop()
    told = loop(quest, distant, "--max-errors", 1, code=5).err
    assert f"cannot connect to the proxy {proxy.url}" in told
    assert distant.received == []


def test_a_socks_proxy_is_refused_not_skipped(quest, distant, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
    assert "ALL_PROXY is not usable" in loop(quest, distant, code=2).err
    assert distant.received == []
