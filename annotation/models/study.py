"""Who is asked to label what."""

from django.db import models
from django.db.models.functions import Now

from accounts.models import Member, Project
from annotation.models.labels import Decision, Item
from annotation.models.packs import Pack


class Round(models.Model):
    """While open, it asks for `raters` labels on every item, or on a seeded sample of them."""

    project = models.ForeignKey(Project, models.PROTECT, related_name="rounds")
    name = models.CharField(max_length=200)
    raters = models.SmallIntegerField()
    seed = models.BigIntegerField(null=True, help_text="Null for a round of everything.")
    size = models.IntegerField(null=True, help_text="How many items were drawn.")
    pack_limit = models.IntegerField(null=True, help_text="How many packs were drawn first, if not all.")
    sample = models.ManyToManyField(Item, related_name="rounds")
    created_at = models.DateTimeField(db_default=Now())
    closed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    def items(self) -> models.QuerySet[Item]:
        asked = self.project.items if self.seed is None else self.sample
        return asked.filter(retired=False)


class Slot(models.Model):
    """A place for one person on a pack. Slot n is asked the items that have at least n places.

    The rows exist before anyone claims them, so no race can hand a pack to too many people.
    """

    project = models.ForeignKey(Project, models.PROTECT, related_name="slots", db_index=False)
    pack = models.ForeignKey(Pack, models.PROTECT, related_name="slots", db_index=False)
    number = models.SmallIntegerField()
    holder = models.ForeignKey(Member, models.PROTECT, null=True, related_name="slots", db_index=False)
    taken_at = models.DateTimeField(null=True)
    lease_until = models.DateTimeField(null=True)
    handed_in_at = models.DateTimeField(null=True)
    seconds = models.FloatField(db_default=0, default=0, help_text="Time spent, without long pauses.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["pack", "number"], name="one_slot_per_number"),
            models.UniqueConstraint(
                fields=["holder", "pack"], condition=models.Q(holder__isnull=False), name="one_slot_each"
            ),
        ]
        indexes = [
            models.Index(
                fields=["project", "pack", "number"],
                condition=models.Q(handed_in_at=None),
                name="unfinished_slots",
            ),
            models.Index(
                fields=["holder"],
                condition=models.Q(holder__isnull=False, handed_in_at=None),
                name="held_slots",
            ),
        ]


class FormerSlot(models.Model):
    """Time on a pack that was handed in, then reopened, and then freed or given to someone else.

    A trigger on slots writes it, so that no way of changing a slot's holder can lose the time.
    """

    holder = models.ForeignKey(Member, models.PROTECT, related_name="+")
    pack = models.ForeignKey(Pack, models.PROTECT, related_name="+", db_index=False)
    seconds = models.FloatField()


class Exposure(models.Model):
    """The member may have seen labels or gold on this pack, so it is never handed to them."""

    member = models.ForeignKey(Member, models.PROTECT, related_name="exposures", db_index=False)
    pack = models.ForeignKey(Pack, models.PROTECT, related_name="exposures", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["member", "pack"], name="one_exposure")]


class PracticePack(models.Model):
    """A pack with gold that people may practise on."""

    pack = models.OneToOneField(Pack, models.PROTECT, related_name="practice")


class Attempt(models.Model):
    """One person's practice on one pack. It has its own tables, so no query for labels can meet it."""

    member = models.ForeignKey(Member, models.PROTECT, related_name="attempts", db_index=False)
    pack = models.ForeignKey(Pack, models.PROTECT, related_name="attempts")
    handed_in_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["member", "pack"], name="one_attempt")]


class PracticeAnswer(models.Model):
    attempt = models.ForeignKey(Attempt, models.PROTECT, related_name="answers", db_index=False)
    item = models.ForeignKey(Item, models.PROTECT, related_name="+", db_index=False)
    value = models.CharField(max_length=50, blank=True, help_text="A label id. Empty if skipped.")
    note = models.TextField(blank=True)
    revision = models.IntegerField(default=0)
    # Set on handing in, so that a later change of gold does not move the score.
    gold = models.ForeignKey(Decision, models.PROTECT, null=True, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["attempt", "item"], name="one_practice_answer")]
