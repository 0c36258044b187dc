"""Who may act from the page, and download a waveform."""

import re

import pytest

from edgediag.service.web import create_app
from support.hub import MemoryHub, point

PASSWORD = ("shift B", "correct horse")
ANSWER = "/answer?name=pump"


@pytest.fixture
def hub(tmp_path):
    hub = MemoryHub(point())
    hub.asked = []
    hub.carry_out = lambda request: hub.asked.append(request) or "Done."
    hub.waveforms[1] = tmp_path / "a.wav"
    hub.waveforms[1].write_bytes(b"RIFF")
    return hub


def client_of(hub, local_name=None, password=PASSWORD[1]):
    return create_app(
        hub, local_name=local_name, password=password and password.encode()
    ).test_client()


def token_of(client):
    return re.search(r'csrf_token" value="(.*?)"', client.get(ANSWER, auth=PASSWORD).text)[1]


def test_an_action_needs_the_password_and_this_browsers_own_token(hub):
    client, stranger = client_of(hub), client_of(hub)
    form = {"action": "shelve", "hours": "2", "note": "Washdown", "csrf_token": token_of(client)}
    refused = [
        client.post(ANSWER, data=form),
        client.post(ANSWER, data=form, auth=("shift B", "wrong")),
        client.post(ANSWER, data=form | {"csrf_token": token_of(stranger)}, auth=PASSWORD),
        client.post(ANSWER, data={"action": "reset"}, auth=PASSWORD),
        client.post(ANSWER, data=form | {"action": "reload"}, auth=PASSWORD),
        client_of(hub, password=None).post(ANSWER, data=form, auth=PASSWORD),
    ]
    assert ([each.status_code for each in refused], hub.asked) == (
        [401, 401, 400, 400, 400, 405],
        [],
    )
    assert client.post(ANSWER, data=form, auth=PASSWORD).status_code == 303
    assert [(e.action, e.point, e.hours, e.by, e.note) for e in hub.asked] == [
        ("shelve", "pump", 2, "shift B", "Washdown")
    ]


def test_guessing_is_stopped_and_right_passwords_are_not_counted(hub):
    client = client_of(hub)
    assert {client.get(ANSWER, auth=PASSWORD).status_code for _ in range(9)} == {200}
    addresses = [ANSWER, "/waveform?event=1"] * 3
    assert [client.get(e, auth=("", "ü")).status_code for e in addresses] == [401] * 5 + [429]
    assert client.get(ANSWER, auth=PASSWORD).status_code == 429
    assert client.get("/").status_code == 200


@pytest.mark.parametrize(
    ("local_name", "password", "auth", "status"),
    [
        ("127.0.0.1", None, None, 200),
        (None, None, None, 403),
        (None, PASSWORD[1], None, 401),
        (None, PASSWORD[1], PASSWORD, 200),
    ],
)
def test_beyond_loopback_a_waveform_needs_the_password(hub, local_name, password, auth, status):
    with client_of(hub, local_name, password).get("/waveform?event=1", auth=auth) as response:
        assert response.status_code == status
