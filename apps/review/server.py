"""Serving the app on a socket of our own, so that no Streamlit setting can widen it."""

import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

import streamlit as st
import uvicorn
from adpu_review.auth import AuthMiddleware
from adpu_review.frame import show_app
from adpu_review.routes import routes
from adpu_review.store import RunStore
from streamlit.web.bootstrap import load_config_options

# These outrank a config.toml of Streamlit's in the user's home or working folder.
_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "logger.enableRich": False,  # its tracebacks can print variables, and so patient data
    "runner.postScriptGC": False,  # with torch loaded, a full collection delays every click
    "server.baseUrlPath": "",
    "server.enableAgentApi": False,
    "server.enableStaticServing": False,
    "server.fileWatcherType": "none",
    "server.headless": True,
    "theme.base": "light",
    "theme.baseFontSize": 15,
    "theme.font": "sans-serif",
    "theme.primaryColor": "#0072B2",
}


def serve(
    store: RunStore,
    listener: socket.socket,
    password: str,
    user_header: str | None,
    on_ready: Callable[[], None],
) -> None:
    stopping = threading.Event()
    warming = threading.Thread(target=store.warm_up, args=(stopping,))

    @asynccontextmanager
    async def lifespan(_app: st.App) -> AsyncIterator[None]:
        warming.start()
        on_ready()
        yield

    app = st.App(partial(show_app, store, user_header), lifespan=lifespan, routes=routes(store))
    load_config_options(_OPTIONS)
    config = uvicorn.Config(
        AuthMiddleware(app, password, listener.getsockname()[1], user_header),
        log_level="warning",
        lifespan="on",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=60,  # long enough for a map that is being made
    )
    with suppress(KeyboardInterrupt):  # the usual way to stop, and no failure
        uvicorn.Server(config).run([listener])
    stopping.set()
    warming.join()  # Python aborts if it exits while a thread is inside torch
