from django.core.management import call_command


def test_the_openapi_schema_is_valid_and_complete(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    assert "/api/v1/projects/{project}/members/" in (tmp_path / "schema.yml").read_text()


def test_the_schema_and_health_check_need_no_login(db, client):
    assert client.get("/healthz").json() == {"status": "ok"}
    assert client.get("/api/v1/schema/").json()["info"]["title"] == "Goldpack API"
