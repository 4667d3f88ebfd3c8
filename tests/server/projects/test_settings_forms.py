"""A form of settings saves only what was changed in it, however old its tab is."""

from html.parser import HTMLParser

import pytest
from sqlalchemy import select, update

from mutascope_server.db.database import writing
from mutascope_server.projects.tables import Project

pytestmark = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


class Form(HTMLParser):
    """The fields that a browser would send to `action`."""

    def __init__(self, api, page, action):
        super().__init__()
        self.api, self.action, self.fields, self.is_inside = api, f"/projects/demo/{action}", {}, False
        self.url = page.url
        self.feed(page.text)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if tag == "form":
            self.is_inside = found.get("action") == self.action
        elif self.is_inside and tag == "select":
            self.select = found["name"]
            self.fields[self.select] = ""
        elif self.is_inside and tag == "option" and "selected" in found:
            self.fields[self.select] = found["value"]
        elif self.is_inside and tag == "input" and (found.get("type") != "checkbox" or "checked" in found):
            self.fields[found["name"]] = found.get("value", "on" if "checked" in found else "")

    def save(self, **edits):
        """Submits the form with these edits. A value of None unticks a checkbox."""
        fields = {name: value for name, value in (self.fields | edits).items() if value is not None}
        page = {"Referer": str(self.url)}
        return self.api.client.post(self.action, data=fields, headers=page, follow_redirects=True)


def opened(api, action):
    return Form(api, api.client.get(f"/projects/demo/{action.partition('/')[0]}"), action)


def change(api, **values):
    with writing(api.engine) as session:
        session.execute(update(Project).values(**values))


def stored(api, *names):
    with api.engine.connect() as connection:
        return connection.execute(select(*(getattr(Project, name) for name in names))).one()


def test_an_older_tab_of_settings_undoes_nothing(api):
    change(api, public=True, gates="new-survivors=3", time_limit=90)
    general, gates, jobs = (opened(api, each) for each in ("settings", "settings/gates", "settings/jobs"))
    change(api, public=False, gates="new-survivors=0", time_limit=600)
    general.save(default_branch="trunk")
    gates.save(golden="on")
    jobs.save(gpu="never")
    assert stored(api, "public", "default_branch") == (False, "trunk")
    assert stored(api, "gates", "gpu", "time_limit") == ("new-survivors=0,golden", "never", 600)
    for box, is_public in ("on", True), (None, False):
        opened(api, "settings").save(public=box)
        assert stored(api, "public", "default_branch") == (is_public, "trunk")


def test_an_older_tab_of_the_setup_undoes_nothing(api):
    change(api, gates="new-survivors=3", forge="github")
    form = opened(api, "setup")
    change(api, gates="new-survivors=0", forge="gitlab", pull_jobs=False)
    assert "Someone has changed the Git host" in form.save(forge_token="ghp_for_github").text
    refused = form.save(gates="new-survivors=3,optimiser")
    Form(api, refused, "setup").save(gates="new-survivors=3,optimizer")
    assert stored(api, "gates", "forge", "pull_jobs") == ("new-survivors=0,optimizer", "gitlab", False)
