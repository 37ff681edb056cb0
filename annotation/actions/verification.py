"""Signing a pack's checklist."""

from collections.abc import Collection

from django.db import transaction

from accounts.errors import Conflict, Forbidden, Refused, count
from accounts.models import CURATORS, Member
from annotation.actions.labelling import Stale
from annotation.models import Pack, Signature
from annotation.planning import lock_pack
from annotation.verification.checks import checklist, findings


@transaction.atomic
def sign_pack(
    actor: Member, pack: Pack, *, revision: int, checked: Collection[str], note: str = ""
) -> Signature:
    """`revision` is the one that the signer read, and `checked` holds the ids of the statements they tick."""
    actor.require(CURATORS)
    if actor.kind != Member.Kind.PERSON:
        raise Forbidden("Only a person can sign. No model's work is verified by a model.")
    lock_pack(pack.pk)
    pack.refresh_from_db()
    if pack.archived:
        raise Conflict("This pack is archived. Restore it to sign it.")
    if revision != pack.revision:
        raise Stale("This has changed since you opened the checklist. Read the change, and sign again.")
    statements = checklist(pack)
    if unticked := [text for key, text in statements.items() if key not in checked]:
        raise Refused("Tick every statement to sign. These are left:", unticked)
    found = findings(actor, pack)
    if found and not note.strip():
        raise Refused(
            f"The checks have {count(len(found), 'finding')}. Put them right, or say why they can stay."
        )
    signature = pack.signatures.create(
        signer=actor, revision=revision, checklist=statements, note=note.strip()
    )
    pack.signed_by, pack.signed_at = actor, signature.at
    pack.save(update_fields=["signed_by", "signed_at"])
    actor.record("pack.sign", pack.key, revision=revision)
    return signature
