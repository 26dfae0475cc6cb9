"""The decorator, and the two loops that carry out a gated call's steps."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Collection
from functools import partial, wraps
from typing import Any, cast

import httpx

from rebooking_client.protocol import POLL_SECONDS, GatedCall, Json, Send, Sleep, Steps
from rebooking_client.values import Quote


class Gate:
    """`url` is the site's address, and `token` a client's token.

    While the gate is busy or down, each request is tried again for `retry_seconds`.
    """

    def __init__(self, url: str, token: str, *, retry_seconds: float = 120) -> None:
        if not url.startswith(("http://", "https://")):
            raise ValueError("The gate's address must begin with https:// or http://.")
        if not (token := token.strip()):
            raise ValueError("The gate's token is empty.")
        self._retry_seconds = retry_seconds
        self._options: dict[str, Any] = {
            "base_url": url,
            "headers": {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            "timeout": httpx.Timeout(POLL_SECONDS + 10, connect=10),
            "verify": httpx.create_ssl_context(),  # Slow to make, so all calls share it.
        }

    def guard[**P, R](
        self,
        *,
        subject: str,
        key: str,
        quote: Callable[..., Quote | Awaitable[Quote]] | None = None,
        on_behalf_of: str | None = None,
        hide: Collection[str] = (),
        park: Callable[[Json], object] | None = None,
    ) -> Callable[[Callable[P, R]], Callable[P, R]]:
        """Call the function only if the gate allows it, and at most once for each key.

        `subject`, `key`, `on_behalf_of` and `hide` name parameters of the function. The gate and
        `quote` get its arguments, but for the hidden ones and a key that is not also the subject.
        `park` is called with a request that waits for a person, in place of waiting here.
        """
        unsent = {*hide, *({key} - {subject})}

        def decorate(tool: Callable[P, R]) -> Callable[P, R]:
            signature, is_async = inspect.signature(tool), inspect.iscoroutinefunction(tool)
            for name in (subject, key, on_behalf_of, *hide):
                if name is not None and name not in signature.parameters:
                    raise TypeError(f"{tool.__name__} has no parameter named {name!r}.")
            if inspect.iscoroutinefunction(quote) and not is_async:
                raise TypeError(f"{tool.__name__} is not async, so its quote cannot be.")
            if inspect.isgeneratorfunction(tool) or inspect.isasyncgenfunction(tool):
                raise TypeError(f"{tool.__name__} is a generator, so it has no value to store.")

            def steps(*args: P.args, **kwargs: P.kwargs) -> Steps[Any]:
                bound = signature.bind(*args, **kwargs)
                bound.apply_defaults()
                given = bound.arguments
                arguments = {name: given[name] for name in given if name not in unsent}
                described = {
                    "tool": tool.__name__,
                    "arguments": arguments,
                    "subject": _text(given, subject),
                    "onBehalfOf": given[on_behalf_of] if on_behalf_of else None,
                }
                return GatedCall(
                    key=_text(given, key),
                    described=described,
                    quote=partial(quote, **arguments) if quote else Quote,
                    tool=partial(tool, *args, **kwargs),
                    park=park,
                    retry_seconds=self._retry_seconds,
                ).steps()

            def guarded(*args: P.args, **kwargs: P.kwargs) -> Any:
                return self._run(steps(*args, **kwargs))

            async def guarded_async(*args: P.args, **kwargs: P.kwargs) -> Any:
                return await self._run_async(steps(*args, **kwargs))

            return cast(Callable[P, R], wraps(tool)(guarded_async if is_async else guarded))

        return decorate

    def _run(self, steps: Steps[Any]) -> Any:
        with httpx.Client(**self._options) as http:
            resume = partial(steps.send, None)
            while True:
                try:
                    step = resume()
                except StopIteration as end:
                    return end.value
                try:
                    resume = partial(steps.send, _take(step, http, time.sleep))
                except Exception as error:
                    resume = partial(steps.throw, error)

    async def _run_async(self, steps: Steps[Any]) -> Any:
        async with httpx.AsyncClient(**self._options) as http:
            resume = partial(steps.send, None)
            while True:
                try:
                    step = resume()
                except StopIteration as end:
                    return end.value
                try:
                    done = _take(step, http, asyncio.sleep)
                    resume = partial(steps.send, await done if inspect.isawaitable(done) else done)
                except Exception as error:
                    resume = partial(steps.throw, error)


def _take(
    step: Send | Sleep | Callable[[], Any],
    http: httpx.Client | httpx.AsyncClient,
    sleep: Callable[[float], object],
) -> Any:
    if isinstance(step, Send):
        return http.request(step.method, step.path, content=step.body, headers=step.headers)
    return sleep(step.seconds) if isinstance(step, Sleep) else step()


def _text(given: Json, name: str) -> str:
    if given[name] is None or not str(given[name]).strip():
        raise ValueError(f"{name} is empty, and the gate needs it.")
    return str(given[name])
