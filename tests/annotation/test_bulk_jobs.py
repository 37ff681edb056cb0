import threading
from contextlib import contextmanager

import pytest
from django.db import connection, transaction

from accounts.errors import Conflict
from accounts.queues import DEFAULT, heartbeat
from annotation import tasks
from annotation.actions import labelling
from annotation.actions.adjudication import accept_agreed, decide, start_acceptance
from annotation.actions.editing import save_subject
from annotation.actions.rounds import RoundPlan, open_round, switch_round
from annotation.actions.schemes import save_scheme, switch_scheme
from annotation.bulk import batches, jobs
from annotation.formats.content import Conclusion, Kind
from annotation.formats.presets import CERTAINTY
from annotation.models import BulkJob, Decision, Item, Round
from annotation.planning import lock_packs, lock_project
from tests.fixtures.team import pack_record, set_record

API = "/api/v1/projects/lab"
PAGES = "/projects/lab"
ASYNC = {"Prefer": "respond-async"}


@pytest.fixture
def lab(team, monkeypatch):
    """Three agreed packs and an open one. Any change to two packs is a job, and a batch is one pack."""
    team.load(*(pack_record(f"p{number}") for number in range(1, 5)))
    for key in ("p1", "p2", "p3"):
        team.label(team.ann, key)
        team.label(team.bob, key)
    monkeypatch.setattr(jobs, "INLINE_SUBJECT_COUNT", 5)
    monkeypatch.setattr(jobs, "BATCH_SUBJECT_COUNT", 5)
    monkeypatch.setattr(jobs, "TIME_SLICE_SECONDS", 0)
    return team


def run_batch(team):
    jobs.run_jobs(team.project.pk)


def switch_strength(team, active):
    switch_scheme(team.curator, team.project.schemes.get(key="strength"), active=active)


def dump_plan(team):
    items = team.project.items.order_by("subject", "scheme__key")
    slots = team.project.slots.order_by("pack", "number")
    return (
        list(items.values_list("subject", "scheme__key", "state", "places", "retired", "gold__value")),
        [(slot.pack_id, slot.number, slot.holder_id, slot.handed_in_at is None) for slot in slots],
    )


@contextmanager
def hold_locks_in_thread(team, pack_ids):
    """Hold the locks that an import holds, in another connection."""
    is_locked = threading.Event()
    is_released = threading.Event()

    def hold_locks():
        with transaction.atomic():
            lock_project(team.project)
            lock_packs(pack_ids)
            is_locked.set()
            is_released.wait(20)
        connection.close()

    thread = threading.Thread(target=hold_locks)
    thread.start()
    is_locked.wait(20)
    try:
        yield
    finally:
        is_released.set()
        thread.join()


CHANGES = {
    "accept": lambda team: start_acceptance(team.curator),
    "switch scheme": lambda team: switch_strength(team, False),
    "add scheme": lambda team: save_scheme(team.curator, CERTAINTY),
    "open round": lambda team: open_round(team.curator, RoundPlan(name="Three", raters=3)),
    "draw subset": lambda team: open_round(team.curator, RoundPlan(name="Subset", raters=3, size=8, seed=1)),
    "close round": lambda team: switch_round(team.curator, team.project.rounds.get(), closed=True),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_job_matches_inline_change(lab, work, monkeypatch, change):
    original = dump_plan(lab)
    with transaction.atomic(), monkeypatch.context() as patch:
        patch.setattr(jobs, "INLINE_SUBJECT_COUNT", 2_000)
        change(lab)
        expected = dump_plan(lab)
        assert not BulkJob.objects.exists()
        transaction.set_rollback(True)
    change(lab)
    assert dump_plan(lab) == original != expected
    work()
    assert dump_plan(lab) == expected
    job = BulkJob.objects.get()
    assert (job.state, job.done_pack_count, job.pack_ids) == ("finished", job.pack_count, [])


def test_select_batch_counts_subjects(team):
    team.load(pack_record("p1"), set_record("s1"), set_record("s2"), pack_record("p2"))
    pack_ids = [team.pack(key).pk for key in ("p1", "s1", "s2", "p2")]
    assert pack_ids == sorted(pack_ids)
    assert [len(batches.select_batch(pack_ids, limit)) for limit in (1, 5, 6, 11, 12)] == [1, 1, 2, 3, 4]


def test_sweep_resumes_interrupted_job_without_double_effect(lab, work, sent_tasks, monkeypatch):
    job = start_acceptance(lab.curator)
    run_batch(lab)

    def apply_and_exit(*arguments):
        batches.apply_batch(*arguments)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(jobs, "apply_batch", apply_and_exit)
        run_batch(lab)
    assert Decision.objects.count() == 5
    connection.run_on_commit.clear()
    tasks.sweep()
    tasks.sweep()
    work()
    job.refresh_from_db()
    assert (job.state, job.accepted_count, Decision.objects.count()) == ("finished", 15, 15)
    assert lab.project.events.get(action="items.accept").details == {"items": 15}


def test_failed_job_blocks_later_jobs_until_retried(lab, work, monkeypatch):
    switch_strength(lab, False)
    run_batch(lab)
    with monkeypatch.context() as patch:
        patch.setattr(jobs, "apply_batch", lambda job, pack_ids: 1 / 0)
        run_batch(lab)
    api = lab.api(lab.curator)
    response = api.post(f"{API}/items/accept/")
    assert (response.status_code, response.json()["job"]["state"]) == (202, "queued")
    failed = api.get(f"{API}/jobs/").json()["results"][1]
    assert (failed["state"], failed["done_pack_count"]) == ("failed", 1)
    assert api.post(f"{API}/jobs/{failed['id']}/cancel/").status_code == 409
    assert api.post(f"{API}/jobs/{failed['id']}/retry/").json()["state"] == "queued"
    work()
    assert api.get(response["Location"]).json()["accepted_count"] == 9
    assert api.post(f"{API}/jobs/{failed['id']}/retry/").status_code == 409


def test_cancel_job_keeps_accepted_gold(lab, work):
    job = start_acceptance(lab.curator)
    run_batch(lab)
    assert (
        "5 items became gold"
        in lab.browser(lab.admin).post(f"{PAGES}/jobs/{job.pk}/cancel/", follow=True).text
    )
    work()
    assert Decision.objects.count() == 5
    assert lab.project.events.get(action="items.accept").details == {"items": 5}
    assert accept_agreed(lab.curator) == 10


def test_job_leaves_labelling_and_adjudication_consistent(lab, work):
    save_scheme(lab.curator, CERTAINTY)
    run_batch(lab)
    lab.label(lab.ann, "p4")
    lab.label(lab.bob, "p4", c2="weak")
    decision = decide(lab.curator, lab.item("c2", "p4"), "weak", "One study.").gold
    work()
    assert Item.objects.get(gold=decision).state == "settled"
    slot = labelling.take_pack(lab.ann, lab.pack("p4"))
    assert [item.scheme.key for item in labelling.items_to_label(lab.ann, slot)] == ["certainty"] * 2


def test_decide_rejects_scheme_being_switched_off(lab):
    switch_strength(lab, False)
    with pytest.raises(Conflict):
        decide(lab.curator, lab.item("c1"), "weak", "One study.")


def test_acceptance_runs_after_earlier_replanning(lab, monkeypatch):
    open_round(lab.curator, RoundPlan(name="Three", raters=3))
    monkeypatch.setattr(jobs, "INLINE_SUBJECT_COUNT", 2_000)
    assert accept_agreed(lab.curator) == 0


def test_acceptance_skips_item_with_stale_state(lab):
    lab.item("c1").labels.create(annotator=lab.cat, value="weak", scheme_version=1, final=True)
    assert (accept_agreed(lab.curator), lab.item("c1").gold) == (14, None)


def test_open_round_rejects_draw_during_scheme_job(lab):
    switch_strength(lab, False)
    with pytest.raises(Conflict):
        open_round(lab.curator, RoundPlan(name="Subset", raters=3, size=8))
    response = lab.api(lab.curator).post(f"{API}/rounds/", {"name": "Subset", "raters": 3, "size": 12})
    assert response.status_code == 201
    assert Round.objects.get(name="Subset").items().count() == 12


def test_job_samples_successor_of_item_edited_during_draw(lab, work):
    round = open_round(lab.curator, RoundPlan(name="Subset", raters=3, size=20))
    save_subject(lab.curator, lab.pack(), Kind.CONCLUSION, Conclusion(text="Edited.", papers=["a"]), key="c1")
    round.sample.remove(lab.item("c1"))  # The edit could not see the uncommitted sample.
    work()
    assert (round.items().count(), lab.item("c1").places) == (20, 3)


def test_import_replans_existing_packs_after_commit(lab, work):
    conclusions = [conclusion | {"gold": {"strength": "weak"}} for conclusion in pack_record()["conclusions"]]
    lab.load(*(pack_record(key, conclusions=conclusions) for key in ("p1", "p2", "new")))
    assert (lab.pack("new").slots.count(), BulkJob.objects.get().pack_count) == (2, 2)
    assert lab.item("c1").state == "agreed"
    work()
    assert [lab.item("c1", key).state for key in ("p1", "p2", "p3")] == ["disputed", "disputed", "agreed"]


def test_api_returns_final_results_without_worker(lab):
    api = lab.api(lab.curator)
    assert api.post(f"{API}/items/accept/").json() == {"accepted": 15}
    assert api.patch(f"{API}/schemes/strength/", {"active": False}).status_code == 200
    assert lab.project.items.filter(retired=True).count() == 8
    assert api.post(f"{API}/schemes/", CERTAINTY.model_dump()).status_code == 201
    round_id = api.post(f"{API}/rounds/", {"name": "Three", "raters": 3}).json()["id"]
    assert lab.project.slots.count() == 12
    assert api.patch(f"{API}/rounds/{round_id}/", {"closed": True}).status_code == 200
    assert list(BulkJob.objects.values_list("state", flat=True)) == ["finished"] * 5


def test_api_returns_job_with_respond_async(lab, work):
    api = lab.api(lab.curator)
    response = api.post(f"{API}/rounds/", {"name": "Three", "raters": 3}, headers=ASYNC)
    assert (response.status_code, response.json()["name"]) == (202, "Three")
    assert "No worker serves" in response.json()["job"]["notice"]
    run_batch(lab)
    job = api.get(response["Location"]).json()
    assert (job["state"], job["done_pack_count"], job["pack_count"]) == ("running", 1, 4)
    work()
    assert api.get(response["Location"]).json()["state"] == "finished"


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_api_commits_each_batch_with_idempotency_key(lab, monkeypatch):
    depths = []

    def record_depth(*arguments):
        depths.append(len(connection.atomic_blocks))
        batches.apply_batch(*arguments)

    monkeypatch.setattr(jobs, "apply_batch", record_depth)
    api = lab.api(lab.curator)
    for _ in range(2):
        assert api.post(f"{API}/items/accept/", headers={"Idempotency-Key": "one"}).json() == {"accepted": 15}
    assert (depths, Decision.objects.count()) == ([1, 1, 1], 15)


def test_job_page_shows_progress_and_missing_worker(lab, work):
    browser = lab.browser(lab.curator)
    url = browser.post(f"{PAGES}/schemes/grade/").url
    assert "No worker serves" in browser.get(url).text
    heartbeat("worker", [DEFAULT])
    run_batch(lab)
    html = browser.get(url).text
    assert "1 of 4 packs" in html and "No worker serves" not in html
    for page in ("", "schemes/", "rounds/", "disputes/"):
        assert url in browser.get(f"{PAGES}/{page}").text
    assert url not in lab.browser(lab.ann).get(f"{PAGES}/schemes/").text
    work()
    assert "hx-get" not in browser.get(url).text
    assert url not in browser.get(f"{PAGES}/").text


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_hand_in_does_not_wait_for_import(lab, work):
    lab.label(lab.ann, "p4")
    lab.label(lab.bob, "p4", hand_in=False, c2="weak")
    with hold_locks_in_thread(lab, [lab.pack("p4").pk]):
        labelling.hand_in(lab.bob, lab.pack("p4"))
        assert not lab.bob.answers.filter(final=False).exists()
        for _ in range(5):
            run_batch(lab)  # Each one times out on the lock, which is no failed attempt.
        assert (BulkJob.objects.get().state, lab.item("c2", "p4").state) == ("running", "open")
    work()
    assert lab.item("c2", "p4").state == "disputed"
