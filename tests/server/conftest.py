import http.client
import json
import os
import re
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest

import mlpcli
from tests.helpers import COMMAND, make_mixed_table


@dataclass
class RunningServer:
    process: subprocess.Popen
    host: str
    port: int

    def connect(self):
        return closing(http.client.HTTPConnection(self.host, self.port, timeout=60))

    def send_request(self, method, path, body=None, headers=None):
        """Return the status and the decoded response. A list or a dict as `body` is sent as JSON."""
        with self.connect() as connection:
            connection.request(method, path, json.dumps(body) if isinstance(body, list | dict) else body, headers or {})
            response = connection.getresponse()
            assert response.headers["Content-Type"] == "application/json"
            return response.status, json.loads(response.read())

    def post(self, body, query="", headers=None):
        return self.send_request("POST", f"/predict{query}", body, headers)

    def stop(self):
        """Send SIGTERM, and return the exit status and everything that was logged after the first line."""
        self.process.terminate()
        return self.process.wait(60), self.process.stdout.read()


@pytest.fixture(scope="session")
def model_directory(tmp_path_factory):
    """Holds a binary classifier `is_oak.safetensors` and a regressor `price.safetensors`."""
    directory, table = tmp_path_factory.mktemp("served"), make_mixed_table(300)
    table = table.with_columns(is_oak=table["kind"] == "oak")
    for target, last_layer in {"is_oak": "{size: 2, activation: softmax}", "price": "{size: 1}"}.items():
        (spec := directory / "spec.yaml").write_text(
            f"inputs: [length, width, finish]\nlayers: [{{size: 8, activation: relu}}, {last_layer}]\n"
            "training: {epochs: 10, ensemble: 2, validation: 0.2, learning_rate: 0.03}"
        )
        mlpcli.train(table, target, spec=spec, threads=1).save(directory / f"{target}.safetensors")
    return directory


@pytest.fixture(scope="session")
def start_server(model_directory):
    """Return a context manager that runs `mlp serve` on a free port."""

    @contextmanager
    def start(target, *arguments, token=""):
        command = [*COMMAND, "serve", model_directory / f"{target}.safetensors", "--port", "0", *arguments]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(command, env=os.environ | {"MLP_TOKEN": token}, text=True, **streams) as process:
            try:
                address = re.search(r"http://([\d.]+):(\d+)", line := process.stdout.readline())
                assert address, line + process.stdout.read()
                yield RunningServer(process, address[1], int(address[2]))
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session")
def server(start_server):
    with start_server("is_oak") as running:
        yield running
