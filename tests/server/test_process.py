"""Starting and stopping the server, its token, and what it logs."""

import asyncio
import json
import socket
import threading

import httpx
import pytest

from mlpcli.api.serve import PredictionService
from mlpcli.formats import read_model
from mlpcli.server.access import AccessPolicy
from mlpcli.server.app import Application
from tests.helpers import wait_until

RECORD = {"length": 0.5, "width": -1.0, "finish": "matt"}


@pytest.fixture
def service(model_directory):
    return PredictionService(read_model(model_directory / "is_oak.safetensors", None, None))


def create_client(service, host="127.0.0.1", token=""):
    """Return a client that calls the application in this process."""
    transport = httpx.ASGITransport(Application(service, AccessPolicy.from_host(host, token)))
    return httpx.AsyncClient(transport=transport, base_url="http://localhost")


def is_refusing_connections(server):
    with socket.socket() as client:
        return client.connect_ex((server.host, server.port)) != 0


@pytest.mark.parametrize("worker_count", ["1", "2"])
def test_sigterm_finishes_open_requests(start_server, server, worker_count):
    body = json.dumps(RECORD).encode()
    with start_server("is_oak", "--workers", worker_count) as running, running.connect() as connection:
        connection.request("POST", "/predict", headers={"Content-Length": str(len(body)), "Expect": "100-continue"})
        assert connection.sock.recv(1000).startswith(b"HTTP/1.1 100")
        running.process.terminate()
        wait_until(lambda: is_refusing_connections(running))
        connection.send(body)
        assert json.load(connection.getresponse()) == server.post(RECORD)[1]
        assert running.process.wait(60) == 0
        assert running.process.stdout.read() == ""  # it ends only once every worker has exited


def test_token_is_required_and_nothing_is_logged(start_server):
    with start_server("is_oak", token="s3cret\n") as running:
        for value in ["", "Bearer", "Bearer s3cre", "Bearer s3cret1", "Basic s3cret", "s3cret", "Bearer é"]:
            assert running.post(RECORD, headers={"Authorization": value})[0] == 401
        assert [running.send_request("GET", path)[0] for path in ("/health", "/openapi.json")] == [200, 401]
        headers = {"Authorization": "bearer s3cret"}
        assert running.post(RECORD | {"finish": "private"}, headers=headers)[0] == 200
        assert running.post(RECORD | {"width": "private"}, headers=headers)[0] == 422
        with running.connect() as connection:  # the client leaves in the middle of its body
            connection.request("POST", "/predict", b'{"private', headers | {"Content-Length": "100"})
        assert running.stop() == (0, "")


@pytest.mark.parametrize("token", ["", " "])
def test_another_host_needs_a_token(run_mlp, model_directory, monkeypatch, token):
    monkeypatch.setenv("MLP_TOKEN", token)
    monkeypatch.setattr("mlpcli.server.runner.run_server", lambda *_: pytest.fail("the server started"))
    output = run_mlp("serve", model_directory / "is_oak.safetensors", "--host", "127.0.0.2", status=1)
    assert "--host 127.0.0.2 requires a bearer token, and MLP_TOKEN is not set" in output.stderr


def test_another_host_takes_any_host_name_with_the_token(service):
    client = create_client(service, "127.0.0.2", "s3cret")
    for token, expected_status in [("s3cret", 200), ("other", 401)]:
        headers = {"Host": "models.example", "Authorization": f"Bearer {token}"}
        assert asyncio.run(client.post("/predict", json=RECORD, headers=headers)).status_code == expected_status


def test_taken_port_is_a_clear_error(run_mlp, model_directory, server):
    output = run_mlp("serve", model_directory / "is_oak.safetensors", "--port", server.port, status=1)
    assert f"port {server.port} of 127.0.0.1: address already in use" in output.stderr and "--port 0" in output.stderr


def test_health_and_single_records_are_answered_during_a_large_batch(service, monkeypatch):
    has_started, may_finish, iterate_answers = threading.Event(), threading.Event(), service.iterate_answers

    def iterate_when_allowed(*arguments):
        has_started.set()
        assert may_finish.wait(10)
        return iterate_answers(*arguments)

    async def send_requests(client):
        batch = asyncio.create_task(client.post("/predict", json=[RECORD] * 2_000))
        assert await asyncio.to_thread(has_started.wait, 10)
        responses = [await client.get("/health"), await client.post("/predict", json=RECORD)]
        may_finish.set()
        return [*responses, await batch]

    monkeypatch.setattr(service, "iterate_answers", iterate_when_allowed)
    assert [response.status_code for response in asyncio.run(send_requests(create_client(service)))] == [200] * 3


def test_internal_error_is_logged_without_its_message(service, monkeypatch, caplog):
    monkeypatch.setattr(service, "answer_few", lambda records, *_: float(records[0]["finish"]))
    monkeypatch.setattr("mlpcli.server.app._logger.parent.propagate", True)  # uvicorn's configuration turns it off
    response = asyncio.run(create_client(service).post("/predict", json=RECORD | {"finish": "private"}))
    assert (response.status_code, response.json()) == (500, {"error": "internal server error"})
    assert "ValueError" in caplog.text and "private" not in caplog.text
