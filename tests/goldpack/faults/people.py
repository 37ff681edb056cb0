"""A script that migrates a database, and prints a login for a site admin and for N others, as JSON."""

import json
import sys

from goldpack.installation import opened, prepare_database

with opened(None, check_schema=False):
    from django.test import Client

    from accounts.actions.members import add_member
    from accounts.models import User
    from annotation.actions.projects import create_project

    def log_in(user):
        client = Client()
        client.force_login(user)
        return client.session.session_key

    prepare_database(migrate=True)
    chief = User.objects.create(username="chief", is_superuser=True)
    others = [User.objects.create(username=f"annotator{number}") for number in range(int(sys.argv[1]))]
    admin = create_project(chief, "crowd")
    for user in others:
        add_member(admin, user, "annotator")
    print(json.dumps({user.username: log_in(user) for user in [chief, *others]}))
