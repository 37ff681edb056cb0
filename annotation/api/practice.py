"""Practice against gold. Its answers never count as labels."""

from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import path, reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.api.base import Listing, ProjectView, parsed
from accounts.models import CURATORS, PEOPLE
from annotation.actions import practice
from annotation.actions.labelling import Answer
from annotation.api.labelling import AnswerSerializer, AssignmentSerializer, LabellingView, QuestionSerializer
from annotation.models import Attempt, Pack, PracticeAnswer
from annotation.study.feedback import attempts_seen_by, feedback


class PracticePackSerializer(serializers.ModelSerializer[Pack]):
    class Meta:
        model = Pack
        fields = ["id", "key", "title", "question"]


class PracticeAnswerSerializer(serializers.ModelSerializer[PracticeAnswer]):
    class Meta:
        model = PracticeAnswer
        fields = ["value", "note", "revision"]


class PracticeQuestionSerializer(QuestionSerializer):
    answer = PracticeAnswerSerializer(allow_null=True)  # type: ignore[assignment]


class PracticeAssignmentSerializer(AssignmentSerializer):
    items = PracticeQuestionSerializer(source="questions", many=True)


class AttemptSerializer(serializers.ModelSerializer[Attempt]):
    name = serializers.CharField(source="member.name")
    marked = serializers.IntegerField(help_text="Answers marked. None are until it is handed in.")
    matched = serializers.IntegerField(help_text="Answers that equal the gold.")

    class Meta:
        model = Attempt
        fields = ["id", "member", "name", "pack", "handed_in_at", "marked", "matched"]


class MarkedSerializer(serializers.Serializer[Any]):
    item = serializers.IntegerField(source="item.pk")
    subject = serializers.CharField(source="item.subject.key")
    scheme = serializers.CharField(source="item.scheme.key")
    value = serializers.CharField()
    note = serializers.CharField()
    gold = serializers.CharField()
    basis = serializers.CharField()
    reason = serializers.CharField()


class FeedbackSerializer(serializers.Serializer[Any]):
    attempt = AttemptSerializer()
    answers = MarkedSerializer(many=True, help_text="Without items that you may yet label.")


class HandedInSerializer(serializers.Serializer[Any]):
    attempt = serializers.IntegerField()
    next = serializers.CharField(help_text="The page of its feedback.")


class PracticePacks(Listing[Pack]):
    """The packs that are offered for practice."""

    access = {"GET": PEOPLE}
    serializer_class = PracticePackSerializer

    def get_queryset(self) -> QuerySet[Pack]:
        return practice.practice_packs(self.actor.project)


class OnePracticePack(LabellingView):
    access = {"PUT": CURATORS, "DELETE": CURATORS}

    @extend_schema(request=None, responses={204: None})
    def put(self, request: Request, project: str, pk: int) -> Response:
        """Offers a pack that has gold for practice."""
        practice.offer_practice(self.actor, self.get_object())
        return Response(status=204)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, project: str, pk: int) -> Response:
        """Stops offering the pack. Results are kept."""
        practice.withdraw_practice(self.actor, self.get_object())
        return Response(status=204)


class StartPractice(LabellingView):
    access = {"POST": PEOPLE}

    @extend_schema(request=None, responses=PracticeAssignmentSerializer)
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Starts or resumes your practice on the pack. You will never be handed it to label."""
        attempt = practice.start_practice(self.actor, self.get_object())
        questions = [{"item": item, "answer": answer} for item, answer in practice.questions(attempt)]
        return Response(PracticeAssignmentSerializer({"pack": attempt.pack, "questions": questions}).data)


class OwnPracticeAnswer(LabellingView):
    access = {"PUT": PEOPLE}

    @extend_schema(request=AnswerSerializer, responses=PracticeAnswerSerializer)
    def put(self, request: Request, project: str, pk: int) -> Response:
        """Saves your answer. Sending it twice is harmless."""
        item = get_object_or_404(self.actor.project.items.select_related("scheme"), pk=pk)
        answer = Answer(**parsed(AnswerSerializer, request.data))
        return Response(
            PracticeAnswerSerializer(practice.save_practice_answer(self.actor, item, answer)).data
        )


class HandInPractice(LabellingView):
    access = {"POST": PEOPLE}

    @extend_schema(request=None, responses=HandedInSerializer)
    def post(self, request: Request, project: str, pk: int) -> Response:
        """Marks your answers against the gold."""
        attempt = practice.hand_in_practice(self.actor, self.get_object())
        return Response({"attempt": attempt.pk, "next": reverse("attempt", args=[project, attempt.pk])})


class Attempts(Listing[Attempt]):
    """Practice scores: everyone's for a curator, and otherwise your own."""

    access = {"GET": PEOPLE}
    serializer_class = AttemptSerializer

    def get_queryset(self) -> QuerySet[Attempt]:
        return attempts_seen_by(self.actor)


class OneAttempt(ProjectView[Attempt]):
    access = {"GET": PEOPLE}

    @extend_schema(responses=FeedbackSerializer)
    def get(self, request: Request, project: str, pk: int) -> Response:
        """Each answer beside the gold and its reason, once the practice is handed in."""
        attempt = get_object_or_404(attempts_seen_by(self.actor), pk=pk)
        return Response(
            FeedbackSerializer({"attempt": attempt, "answers": feedback(self.actor, attempt)}).data
        )


urlpatterns = [
    path("practice/packs/", PracticePacks.as_view()),
    path("practice/packs/<int:pk>/", OnePracticePack.as_view()),
    path("practice/packs/<int:pk>/start/", StartPractice.as_view()),
    path("practice/packs/<int:pk>/hand-in/", HandInPractice.as_view()),
    path("practice/items/<int:pk>/answer/", OwnPracticeAnswer.as_view()),
    path("practice/attempts/", Attempts.as_view()),
    path("practice/attempts/<int:pk>/", OneAttempt.as_view()),
]
