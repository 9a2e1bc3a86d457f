import json
import sys
import time
from types import SimpleNamespace

import pytest

import perfloom as pf
from perfloom.gpu.optimization import endpoint
from perfloom.gpu.optimization.endpoint import Endpoint, EndpointError, Message
from perfloom.gpu.optimization.verdicts import Rejection
from tests.support import need_module
from tests.support.model_server import HANG_UP, SILENCE, TRICKLE, Raw, completion, scripted

QUESTION = [Message("user", "Why?")]
KEY = "sk-test-0123456789"


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    need_module("httpx")
    taken = []
    monkeypatch.setattr(endpoint, "time", SimpleNamespace(sleep=taken.append, monotonic=time.monotonic))
    return taken


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_request_follows_the_protocol(ending):
    with scripted("Because.") as server:
        reply = Endpoint(f"{server.url}{ending}?v=1", "small", key=KEY, max_tokens=9).ask(QUESTION)
    assert reply == ("Because.", False)
    assert server.requests == [
        {
            "path": "/v1/chat/completions?v=1",
            "key": f"Bearer {KEY}",
            "messages": [{"role": "user", "content": "Why?"}],
            "model": "small",
            "max_tokens": 9,
        }
    ]


@pytest.mark.parametrize(
    "trouble",
    [
        Raw(429),
        Raw(503, "<html>busy</html>"),
        Raw(200, '{"choices": ['),
        Raw(200, '{"choices": []}'),
        Raw(200, "[]"),
        Raw(200, '{"choices": ["text"]}'),
        Raw(200, "[" * 100_000),
        Raw(200, " " * 2**23),
        completion(None),
        HANG_UP,
    ],
    ids=range(10),
)
def test_passing_trouble_is_retried(trouble):
    with scripted(trouble, trouble, "At last.") as server:
        assert Endpoint(server.url).ask(QUESTION).text == "At last."


@pytest.mark.parametrize("trouble", [SILENCE, TRICKLE], ids=["silence", "trickle"])
def test_a_slow_server_is_asked_again_and_then_given_up(trouble, pauses):
    with scripted(trouble, trouble) as server, pytest.raises(EndpointError, match=r"within 0.2 s \(tried 2"):
        Endpoint(server.url, timeout=0.2, retries=1).ask(QUESTION)
    assert pauses == [1]


def test_retries_and_pauses_are_bounded(pauses):
    waits = [{}, {"Retry-After": "soon"}, {"Retry-After": "7"}, {"Retry-After": "86400"}, {}, {}]
    with (
        scripted(*(Raw(429, "slow down", each) for each in waits)) as server,
        pytest.raises(EndpointError) as error,
    ):
        Endpoint(server.url).ask(QUESTION)
    assert str(error.value) == f"{server.url}: the server answered 429 slow down (tried 5 times)"
    assert (pauses, len(server.requests)) == ([1, 2, 7, 60], 5)


def test_a_refused_key_is_neither_retried_nor_shown():
    refusal = Raw(401, json.dumps({"error": {"message": f"Wrong key:\n{KEY}"}}))
    with scripted(refusal) as server, pytest.raises(EndpointError, match=r"401 Wrong key: \[key\]$"):
        (model := Endpoint(server.url, key=KEY)).ask(QUESTION)
    assert len(server.requests) == 1
    assert KEY not in repr(model)


def test_the_key_follows_no_redirection():
    with scripted("Mine now.") as other:
        moved = Raw(307, headers={"Location": f"{other.url}/chat/completions"})
        with scripted(moved) as server, pytest.raises(EndpointError, match="307"):
            Endpoint(server.url, key=KEY).ask(QUESTION)
    assert other.requests == []


def test_loopback_is_reached_past_a_proxy(monkeypatch):
    with scripted("From the proxy.") as proxy, scripted("Direct.") as server:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        assert Endpoint(server.url).ask(QUESTION).text == "Direct."


def test_a_request_that_is_too_long_fails_only_its_attempt():
    with scripted(Raw(400, "exceeds the context")) as server, pytest.raises(Rejection, match="400 exceeds"):
        Endpoint(server.url).ask(QUESTION)


def test_a_placeholder_key_does_not_garble_the_source():
    with scripted("x = EMPTY;") as server:
        assert Endpoint(server.url, key="EMPTY").ask([Message("user", "x = EMPTY + 0;")]).text == "x = EMPTY;"


@pytest.mark.parametrize(
    ("url", "key"),
    [("localhost:80", None), ("", None), ("http://me:word@localhost", None), ("http://localhost", "a\nb")],
)
def test_bad_settings_are_refused_without_their_secrets(url, key):
    with pytest.raises(pf.UsageError) as error:
        Endpoint(url, key=key)
    assert "me:word" not in str(error.value) and "a\nb" not in str(error.value)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx", None)
    with pytest.raises(pf.MissingDependencyError, match=r"\[gpu\]"):
        Endpoint("http://localhost/v1")


def test_the_limit_on_tokens_goes_by_its_new_name_if_the_server_asks():
    complaint = Raw(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    with scripted(complaint, "Because.") as server:
        assert Endpoint(server.url, max_tokens=9).ask(QUESTION).text == "Because."
    assert server.requests[1]["max_completion_tokens"] == 9 and "max_tokens" not in server.requests[1]


@pytest.mark.parametrize(
    "answer",
    [
        Raw(body='{"choices": [{"message": {"content": null, "refusal": "No."}, "finish_reason": "stop"}]}'),
        completion("Half an e", "content_filter"),
    ],
    ids=["refusal", "filter"],
)
def test_a_model_that_declines_fails_only_its_attempt(answer):
    with scripted(answer) as server, pytest.raises(Rejection, match="declined"):
        Endpoint(server.url).ask(QUESTION)


@pytest.mark.parametrize(
    "setting", [{"url": "http://localhost:99999"}, {"timeout": float("inf")}, {"max_tokens": -1}], ids=str
)
def test_settings_out_of_range_are_refused(setting):
    with pytest.raises(pf.UsageError):
        Endpoint(**{"url": "http://localhost", **setting})
