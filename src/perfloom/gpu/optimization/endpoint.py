"""A language model behind OpenAI's protocol for chat completions."""

import ipaddress
import json
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from perfloom.errors import MissingDependencyError, PerfloomError, UsageError
from perfloom.gpu.optimization.verdicts import Rejection
from perfloom.text import valid_text

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 1.0, 60.0
_LONGEST_WAIT_S = 86_400
_LARGEST_REPLY = 2**22
_SHORTEST_SECRET = 8
_PASSING = {408, 409, 425, 429}
# The server will not take this request, as when it is too long for the model, but may take the next.
_UNFIT = {400, 413, 422}
_ROUTE = "/chat/completions"


class EndpointError(PerfloomError):
    """The model's server cannot be used."""


class _PassingError(EndpointError):
    def __init__(self, cause: str, pause: float | None = None) -> None:
        super().__init__(cause)
        self.pause = pause


class Message(NamedTuple):
    role: str
    content: str


class Reply(NamedTuple):
    text: str
    is_cut: bool


def read_completion(body: str) -> Reply:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        choice = json.loads(body)["choices"][0]
        message, ending = choice["message"], choice.get("finish_reason")
        if message.get("refusal") or ending == "content_filter":
            why = " ".join(valid_text(str(message.get("refusal") or "a filter stopped its reply")).split())
            raise Rejection("no-edit", f"the model declined: {why[:200]}")
        if isinstance(text := message.get("content"), str) or ending == "length":
            return Reply(valid_text(str(text or "")), ending == "length")
    raise _PassingError("the reply is not a chat completion")


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)  # up to and with "/v1"
    model: str | None = None  # a server of one model may need none
    key: str | None = field(default=None, repr=False, kw_only=True)
    max_tokens: int | None = field(default=None, kw_only=True)
    timeout: float = field(default=300, kw_only=True)  # seconds for each request
    retries: int = field(default=4, kw_only=True)

    def __post_init__(self) -> None:
        try:
            import httpx
        except ImportError:
            raise MissingDependencyError.for_extra("gpu", "Asking a model") from None
        try:
            url = httpx.URL(self.url)
            urlsplit(self.url).port  # noqa: B018 (it raises if that is out of range)
            url.host.encode("idna")
        except (httpx.InvalidURL, ValueError):
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise UsageError("the endpoint is a URL such as http://localhost:8080/v1")
        if url.userinfo:
            raise UsageError("the endpoint's URL must hold no password: give the key in the environment")
        if self.key and not (self.key.isascii() and self.key.isprintable() and " " not in self.key):
            raise UsageError("the key has a space or a character that no key has")
        if not 0 < self.timeout <= _LONGEST_WAIT_S or self.retries < 0:
            raise UsageError(
                "a request needs a time limit above 0 seconds and up to a day, and 0 or more retries"
            )
        if self.max_tokens is not None and self.max_tokens < 1:
            raise UsageError("a reply needs at least one token")

    def __str__(self) -> str:
        return self.redact(urlsplit(self.url)._replace(query="", fragment="").geturl())

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        with suppress(ValueError):
            return ipaddress.ip_address(host).is_loopback
        return host == "localhost"

    @property
    def exposes_key(self) -> bool:
        return bool(self.key) and urlsplit(self.url).scheme == "http" and not self.is_local

    def redact(self, text: str) -> str:
        if not self.key:
            return text
        # A server that needs no key is often given a short word, which may be part of any other.
        edge = r"\b" * (len(self.key) < _SHORTEST_SECRET and self.key.isalnum())
        return re.sub(f"{edge}{re.escape(self.key)}{edge}", "[key]", text)

    def ask(self, messages: Sequence[Message]) -> Reply:
        """Time-outs, rate limits, server errors and malformed replies are tried again, after a pause."""
        request = {
            "messages": [message._asdict() for message in messages],
            **{name: value for name in ("model", "max_tokens") if (value := getattr(self, name))},
        }
        tries = 0
        while True:
            try:
                reply = self._reply(*self._post_in_either_dialect(request))
                is_in_source = any(self.redact(content) != content for _, content in messages[:2])
                return reply if is_in_source else reply._replace(text=self.redact(reply.text))
            except _PassingError as error:
                if (tries := tries + 1) > self.retries:
                    times = "once" if tries == 1 else f"{tries} times"
                    raise EndpointError(f"{self}: {self.redact(str(error))} (tried {times})") from None
                pause = _FIRST_PAUSE_S * 2 ** (tries - 1) if error.pause is None else error.pause
                time.sleep(min(pause, _LONGEST_PAUSE_S))

    def _post_in_either_dialect(self, request: dict[str, Any]) -> tuple[int, str, str]:
        """OpenAI has renamed `max_tokens`. Its newer models refuse the old name, which others need."""
        status, _, body = answer = self._post(request)
        if status == 400 and "max_tokens" in request and "max_completion_tokens" in body:
            request["max_completion_tokens"] = request.pop("max_tokens")
            return self._post(request)
        return answer

    def _post(self, request: dict[str, Any]) -> tuple[int, str, str]:
        import httpx

        parts = urlsplit(self.url)
        url = parts._replace(path=parts.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE).geturl()
        # A compressed reply could unpack far past the limit before that is seen.
        headers = {"Accept-Encoding": "identity"} | (
            {"Authorization": f"Bearer {self.key}"} if self.key else {}
        )
        deadline, body = time.monotonic() + self.timeout, bytearray()
        try:
            # A site's proxy cannot reach this machine's loopback. No redirection is followed.
            with httpx.stream(
                "POST", url, json=request, headers=headers, timeout=self.timeout, trust_env=not self.is_local
            ) as response:
                for piece in response.iter_raw():
                    body += piece
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("the reply only trickles")
                    if len(body) > _LARGEST_REPLY:
                        raise _PassingError("the reply is too large")
        except httpx.TimeoutException:
            raise _PassingError(f"no reply within {self.timeout:g} s") from None
        except httpx.HTTPError as error:
            raise _PassingError(f"the connection failed: {error}") from None
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise EndpointError(
                f"{self}: the settings for proxies or certificates do not work ({error})"
            ) from None
        return response.status_code, response.headers.get("Retry-After", ""), body.decode(errors="replace")

    def _reply(self, status: int, retry_after: str, body: str) -> Reply:
        if status == 200:
            return read_completion(body)
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            body = valid_text(str(json.loads(body)["error"]["message"]))
        cause = f"the server answered {status} {' '.join(self.redact(body).split())[:200]}".rstrip()
        if status in _PASSING or status >= 500:
            raise _PassingError(cause, float(retry_after) if retry_after.isdecimal() else None)
        if status in _UNFIT:
            raise Rejection("no-edit", cause)
        raise EndpointError(f"{self}: {cause}")
