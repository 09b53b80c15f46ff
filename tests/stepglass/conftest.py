import pytest

from tests.stepglass.evaluation.course import Service


@pytest.fixture
def service(monkeypatch):
    with Service() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("STEPGLASS_COURSE_URL", server.url)
        yield server
