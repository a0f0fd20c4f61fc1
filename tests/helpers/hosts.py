"""Streamlit, marimo and JupyterLab, each serving the gallery on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

LOAD = "from tests.helpers.gallery import charts; all_charts = charts()"


def streamlit(folder, port, n):
    app = folder / "app.py"
    lines = ["import streamlit as st", LOAD, "st.checkbox('Unrelated')"]
    lines += ["for c in all_charts: st.altair_chart(c)", "st.write(f'Run at {time.time()}')"]
    app.write_text("\n".join(["import time", *lines]))
    options = {
        "server.address": "127.0.0.1",
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": "false",
    }
    return ["streamlit", "run", app, *(f"--{k}={v}" for k, v in options.items())], ""


def marimo(folder, port, n):
    """Every other chart is wrapped as one of marimo's own controls."""
    shown = [
        f"mo.ui.altair_chart(all_charts[{i}])" if i % 2 else f"all_charts[{i}]" for i in range(n)
    ]
    cells = [f"@app.cell\ndef _(mo, all_charts):\n    {line}" for line in shown]
    first = f"@app.cell\ndef _():\n    import marimo as mo; {LOAD}\n    return mo, all_charts"
    app = folder / "app.py"
    (folder / ".marimo.toml").write_text('[display]\ntheme = "system"')
    app.write_text("\n\n".join(["import marimo\napp = marimo.App()", first, *cells]))
    return ["marimo", "run", app, "--headless", "--host", "127.0.0.1", "--port", port], ""


def jupyterlab(folder, port, n):
    empty = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [empty | {"source": line} for line in (LOAD, *(f"all_charts[{i}]" for i in range(n)))]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    notebook = {"cells": cells, "metadata": kernel, "nbformat": 4, "nbformat_minor": 4}
    (folder / "app.ipynb").write_text(json.dumps(notebook))
    options = {
        "ip": "127.0.0.1",
        "port": port,
        "ServerApp.allow_root": True,
        "IdentityProvider.token": "test",
        "LabApp.open_browser": False,
        "LabApp.expose_app_in_browser": True,
        "LabApp.news_url": None,
        "LabApp.extension_manager": "readonly",
        "LabApp.check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
    }
    return [
        "jupyterlab",
        *(f"--{k}={v}" for k, v in options.items()),
    ], "lab/tree/app.ipynb?token=test"


@contextmanager
def serving(host, folder, n_charts):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command, path = host(folder, port, n_charts)
    settings = {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1",
    }
    with (folder / "log.txt").open("w") as log:
        server = psutil.Popen(
            [sys.executable, "-m", *map(str, command)],
            cwd=folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        while server.poll() is None and not is_listening(port):
            time.sleep(0.1)
        assert server.poll() is None, (folder / "log.txt").read_text()
        yield f"http://127.0.0.1:{port}/{path}"
    finally:
        kill(server)


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
