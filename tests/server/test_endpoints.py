"""Requests to a running server."""

import json
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import Draft202012Validator

import mlpcli
from mlpcli.common.limits import MAX_REQUEST_BYTES, MAX_REQUEST_RECORDS
from tests.helpers import make_mixed_table

RECORD = {"length": 0.5, "width": -1.0, "finish": "matt"}
RECORDS = make_mixed_table(1_000, seed=1).select(*RECORD).fill_null(0.0).to_dicts()


@pytest.fixture(scope="module")
def model(model_directory):
    return mlpcli.load(model_directory / "is_oak.safetensors")


def assert_answers_close(actual, expected):
    for actual_answer, expected_answer in zip(actual, expected, strict=True):
        assert actual_answer == pytest.approx(expected_answer, abs=1e-5)
        assert list(map(type, actual_answer.values())) == list(map(type, expected_answer.values()))


def test_concurrent_clients_get_their_own_answers(server, model):
    with ThreadPoolExecutor(8) as executor:
        statuses, answers = zip(*executor.map(server.post, RECORDS[:64]), strict=True)
    assert set(statuses) == {200}
    assert_answers_close(answers, model.predict(RECORDS[:64]))


@pytest.mark.parametrize("count", [0, 1, 3, 150, 1_000])
def test_list_gets_a_list(server, model, count):
    status, answers = server.post(RECORDS[:count])
    assert status == 200
    assert_answers_close(answers, model.predict(RECORDS[:count]) if count else [])


def test_record_on_the_general_path_gets_a_record(server):
    status, answer = server.post(RECORD | {"length": "0,5"})
    assert status == 200
    assert_answers_close([answer], [server.post(RECORD)[1]])


@pytest.mark.parametrize("count", [0, 1_000])
def test_each_row_gets_the_warnings_that_it_would_get_alone(server, model, count):
    unusual = [RECORD | {"finish": "satin"}, RECORD, RECORD | {"length": None, "width": 1e6}, {"length": 1}]
    expected = []
    for record in unusual:
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.predict(dict.fromkeys(RECORD) | record)
        expected.append([str(one.message) for one in caught] or None)
    assert [len(texts or ()) for texts in expected] == [1, 0, 2, 1]
    answers = server.post(RECORDS[:count] + unusual)[1]
    assert [answer.get("warnings") for answer in answers] == [None] * count + expected


def test_nan_and_a_byte_order_mark_are_read(server):
    body = json.dumps(RECORD | {"width": float("nan")}).encode("utf-8-sig")
    assert server.post(body) == server.post(RECORD | {"width": None})


def test_threshold_changes_the_prediction(server):
    assert [server.post(RECORD, f"?threshold={value}")[1]["prediction"] for value in (0, 1)] == [True, False]


@pytest.mark.parametrize(
    ("body", "query", "expected_status", "expected_text"),
    [
        ({"length": 1, "finish": "matt"}, "", 422, "no column is named 'width'"),
        ([RECORD, RECORD | {"width": "wide"}], "", 422, "record 2, column 'width': not a number"),
        (RECORD | {"width": [1]}, "", 422, "neither numbers, dates nor text"),
        (RECORD | {"width": float("inf")}, "", 422, "'width'"),
        (RECORD | {"width": "\ud800"}, "", 422, "'width'"),
        (RECORD | {"finish": "satin"}, "?strict=true", 422, "omit `strict`"),
        ({}, "", 422, "no column"),
        (RECORD, "?threshold=2", 422, "from 0 to 1"),
        (RECORD, "?threshold=nan", 422, "from 0 to 1"),
        (RECORD, "?interval=0.9", 422, "needs a regressor"),
        (RECORD, "?threshold=high", 400, "`threshold` must be a number"),
        (RECORD, "?strict=maybe", 400, "true or false"),
        (RECORD, "?treshold=0.2", 400, "'treshold'"),
        (RECORD, "?threshold=0.2&threshold=0.3", 400, "repeated"),
        (b"", "", 400, "not valid JSON"),
        (b'{"length": 2,', "", 400, "not valid JSON"),
        (b'{"finish": "\xff"}', "", 400, "not valid JSON"),
        (b"3", "", 400, "the body is a number"),
        ([RECORD, [1, 2]], "", 400, "record 2 is an array"),
        (b'{"a":' * 65 + b"1" + b"}" * 65, "", 400, "nested"),
        (b"[" * 500_000, "", 400, "nested"),
        (b"[" + b"{}," * MAX_REQUEST_RECORDS + b"{}]", "", 413, "records"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_request_gets_a_client_error(server, body, query, expected_status, expected_text):
    status, answer = server.post(body, query)
    assert status == expected_status and list(answer) == ["error"] and expected_text in answer["error"]
    assert "`drop`" not in answer["error"]  # a request cannot set it
    assert server.send_request("GET", "/health") == (200, {"status": "ok"})


def test_unused_key_may_be_nested(server):
    assert server.post(RECORD | {"metadata": {"tags": ["a", "[{" * 100]}}) == server.post(RECORD)


def test_unknown_path_and_method_get_json_errors(server):
    assert server.send_request("GET", "/")[0] == 404
    assert server.send_request("GET", "/predict") == (405, {"error": "/predict takes POST"})


@pytest.mark.parametrize("is_chunked", [False, True])
def test_body_size_is_limited(server, is_chunked):
    for size, expected_status in [(MAX_REQUEST_BYTES, 200), (MAX_REQUEST_BYTES + 1, 413)]:
        body = json.dumps(RECORD).encode().ljust(size)
        assert server.post(iter([body[:1000], body[1000:]]) if is_chunked else body)[0] == expected_status


def test_declared_size_is_refused_before_the_body_is_sent(server):
    assert server.post(None, headers={"Content-Length": str(MAX_REQUEST_BYTES + 1)})[0] == 413


@pytest.mark.parametrize(
    ("host", "expected_status"),
    [("LocalHost:80", 200), ("127.0.0.1", 200), ("other.example", 421), ("127.0.0.1.other.example", 421), ("", 421)],
)
def test_host_header_is_checked(server, host, expected_status):
    assert server.post(RECORD, headers={"Host": host})[0] == expected_status
    assert server.send_request("GET", "/openapi.json", headers={"Host": host})[0] == expected_status


def test_openapi_document_describes_the_model(server, start_server):
    with start_server("price") as regressor:
        for running, name, value in [(server, "threshold", 0.3), (regressor, "interval", 0.8)]:
            document = running.send_request("GET", "/openapi.json")[1]
            operation = document["paths"]["/predict"]["post"]
            assert [parameter["name"] for parameter in operation["parameters"]] == ["strict", name]
            request, response = (
                Draft202012Validator(part["content"]["application/json"]["schema"] | document)
                for part in (operation["requestBody"], operation["responses"]["200"])
            )
            records = [RECORD, RECORD | {"width": None}]
            request.validate(records)
            response.validate(answers := running.post(records, f"?{name}={value}")[1])
            assert not request.is_valid({"length": 1}) and not response.is_valid(answers[0] | {"prediction": "x"})
    assert answers[0]["lower"] < answers[0]["prediction"] < answers[0]["upper"]
