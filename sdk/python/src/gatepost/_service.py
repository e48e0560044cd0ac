"""Where the service is, and who we are to it."""

import os
import unicodedata
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import httpx

from ._request import Comment, Request

OnQuestion = Callable[[Comment, Request], str | Awaitable[str | None] | None]


@dataclass
class Service:
    """What the blocking and the asyncio side of a client share."""

    url: str
    api_key: str = field(repr=False)
    requester: str | None
    reached: bool = False
    """Tells an outage, which is waited out, from a wrong address."""
    on_question: OnQuestion | None = None


def find_service(url: str | None, api_key: str | None, requester: str | None) -> Service:
    """Complete the options from the environment, and check them."""
    url = (_setting(url, "GATEPOST_URL") or "http://127.0.0.1:8080").rstrip("/")
    api_key = _setting(api_key, "GATEPOST_API_KEY")
    if not _is_address(url):
        raise ValueError(
            "set GATEPOST_URL or url to an address like https://gatepost.example.com, "
            "with no password or query"
        )
    if not fits_header(api_key):
        raise ValueError("set GATEPOST_API_KEY or api_key to the agent's secret, on one line")
    return Service(url, api_key, _setting(requester, "GATEPOST_REQUESTER") or None)


def fits_header(value: str) -> bool:
    """Tell whether HTTP would carry a value unchanged."""
    unfit = any(unicodedata.category(character) in ("Cc", "Cs") for character in value)
    return value != "" and value == value.strip() and not unfit


def _setting(option: str | None, variable: str) -> str:
    return (option or os.environ.get(variable, "")).strip()


def _is_address(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        return False
    return parsed.scheme in ("http", "https") and parsed.host != "" and not set(url) & set("?#@")
