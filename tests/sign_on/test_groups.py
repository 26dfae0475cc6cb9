import pytest
from django.core.exceptions import ImproperlyConfigured

from rebooking import environment
from rebooking.sign_on import groups

PROVIDER = {
    "OIDC_ISSUER": "https://login.example.com",
    "OIDC_CLIENT_ID": "desk",
    "OIDC_CLIENT_SECRET": "s3cret",
}


def reviewers(queue, **ceilings):
    return groups.Group(roles=["reviewer"], queues=[queue], ceilings=ceilings)


@pytest.mark.parametrize(
    ("other", "ceilings"),
    [
        (reviewers("duty", USD=5000), {"USD": "5000"}),
        (reviewers("duty"), {}),
        (reviewers("hotels"), {"USD": "700"}),
        (reviewers("hotels", USD=5000), {"USD": "700"}),
        (reviewers("hotels", EUR=500), {"EUR": "0", "USD": "0"}),
        (groups.Group(roles=["auditor"], admin=True), {"USD": "700"}),
        (groups.Group(roles=["supervisor"]), {}),
        (groups.Group(roles=["supervisor"], ceilings={"USD": 100}), {"USD": "100"}),
    ],
)
def test_groups_never_add_up_to_more_than_one_of_them_gave(other, ceilings):
    assert groups.rights([reviewers("duty", USD=700), other]).ceilings == ceilings


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ('roles = ["boss"]', "groups.desk.roles.0"),
        ('roles = ["reviewer"]\nceiling = 5', "groups.desk.ceiling: unknown key"),
        ('roles = ["reviewer"]\nceilings = { USD = -1 }', "groups.desk.ceilings.USD"),
        ('roles = ["auditor"]\nceilings = { USD = 1 }', "ceilings need the role"),
        ('roles = ["supervisor"]\nqueues = ["duty"]', "queues need the role"),
        ('roles = ["client"]', "client is a role for programs"),
        ("", "give it roles"),
        ("roles = reviewer", "line 2"),
    ],
)
def test_a_faulty_groups_file_is_refused_with_its_cause(settings, tmp_path, keys, fault):
    settings.OIDC_GROUPS_FILE = tmp_path / "groups.toml"
    settings.OIDC_GROUPS_FILE.write_text(f"[groups.desk]\n{keys}", "utf-8-sig")

    with pytest.raises(ImproperlyConfigured, match=fault):
        groups.declared.__wrapped__()


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        (PROVIDER | {"OIDC_ISSUER": "http://login.example.com"}, "OIDC_ISSUER: .*https://"),
        (PROVIDER | {"OIDC_ISSUER": "login.example.com"}, "OIDC_ISSUER: .*URL"),
        (PROVIDER | {"OIDC_ISSUER": "https://a.example/.well-known/x"}, "the issuer alone"),
        (PROVIDER | {"OIDC_CLIENT_SECRET": ""}, "set all of"),
        (PROVIDER | {"OIDC_SCOPES": "openid,groups"}, "separated by spaces"),
        ({"PASSWORD_SIGN_IN": "false"}, "nobody could sign in"),
    ],
)
def test_faulty_settings_stop_start_up(monkeypatch, given, fault):
    for name, value in given.items():
        monkeypatch.setenv(name, value)

    with pytest.raises(ImproperlyConfigured, match=fault):
        environment.read()
