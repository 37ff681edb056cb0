API = "/api/v1/projects/lab/"
SETS, PACKS = 24, 12


def rankings(document, right=SETS, split=""):
    """The true candidate comes first in the first `right` sets, and last in the others."""
    sets = [each for each in document.hypothesis_sets if split in ("", each.split)]
    return [
        {
            "id": each.id,
            "scores": {
                one.id: (9 if number < right else -9) if one.text.startswith("Yeast") else place
                for place, one in enumerate(each.candidates)
            },
        }
        for number, each in enumerate(sets)
    ]


def labels(document, say=None, split=""):
    return [
        {"id": f"{pack.id}/{each.id}", "label": say or ("weak" if "clinics" in each.text else "moderate")}
        for pack in document.packs
        for each in pack.conclusions
        if split in ("", pack.split)
    ]


def submit(client, predictions, name="system", headers=None, **fields):
    body = {"name": name, "predictions": predictions, **fields}
    return client.post(f"{API}submissions/", body, format="json", headers=headers)


def value(run, metric):
    assert run.status_code == 201, run.json()
    return run.json()["totals"]["metrics"][metric]["value"]
