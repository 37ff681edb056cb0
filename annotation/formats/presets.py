"""The schemes that every project starts with, and the one that MedEvidence's certainty needs."""

from annotation.formats.content import Choice, Kind, SchemeRecord


def _labels(*labels: tuple[str, str, str]) -> list[Choice]:
    return [Choice(id=key, name=name, definition=definition) for key, name, definition in labels]


ROLE = SchemeRecord(
    id="role",
    name="Paper role",
    subject=Kind.PAPER,
    question="What role does this paper play in the pack?",
    labels=_labels(
        (
            "conceptual_synthesis",
            "Conceptual synthesis",
            "Organises existing ideas into a framework or survey.",
        ),
        ("empirical_method", "Empirical method", "Proposes or tests a method or treatment, with results."),
        ("evaluation_resource", "Evaluation resource", "Contributes a benchmark, data set or metric."),
        (
            "aggregated_evidence",
            "Aggregated evidence",
            "Pools measured results across studies or benchmarks.",
        ),
        ("application_deployment", "Application or deployment", "Reports use in a real setting."),
        ("position_perspective", "Position or perspective", "Argues a view, with little new evidence."),
        ("other", "Other", "None of these fits."),
    ),
    guideline="Choose the role that the paper plays **for this pack's question**. If two fit, choose the "
    "one that its authors present as the main contribution. A survey that pools no measurements is a "
    "conceptual synthesis, not aggregated evidence.",
)

STRENGTH = SchemeRecord(
    id="strength",
    name="Conclusion strength",
    subject=Kind.CONCLUSION,
    question="How strongly do the papers support this conclusion?",
    labels=_labels(
        ("moderate", "Moderate", "Benchmark evidence, or several consistent sources, support it directly."),
        ("weak", "Weak", "Support is partial, indirect or narrow."),
    ),
    ordered=True,
    rule="Limited scope alone never lowers a conclusion. It is weak only if support is partial, indirect "
    "or contested inside the scope it claims.",
    guideline="1. Read what the conclusion claims, and over what scope.\n"
    "2. If the wording stays inside what was measured, and the evidence there supports it directly, "
    "choose **Moderate**.\n"
    "3. Choose **Weak** only if support is partial, indirect or contested inside that scope too.\n\n"
    "A pack may lack deployment evidence, external validation or aggregation across benchmarks. "
    "That is no reason to lower a conclusion that does not claim them.",
)

RELEVANCE = SchemeRecord(
    id="relevance",
    name="Gap relevance",
    subject=Kind.GAP,
    question="Does this gap matter for the pack's question?",
    labels=_labels(
        ("relevant", "Relevant", "The evidence is missing, and having it could change the answer."),
        ("not_relevant", "Not relevant", "The papers cover it, or it would not change the answer."),
    ),
    guideline="Check first that the papers really leave the gap open. Then ask whether someone acting on "
    "the answer would want it closed.",
)

BOUNDARY = SchemeRecord(
    id="boundary",
    name="Scope boundary",
    subject=Kind.CLAIM,
    question="Does this claim stay inside what was measured?",
    labels=_labels(
        ("within_scope", "Within scope", "It speaks only of the tasks, populations and settings studied."),
        ("overreaches", "Overreaches", "It extends to something that was not studied."),
    ),
    guideline="Judge the reach of the wording, not whether the claim is true.",
)

MISMATCH = SchemeRecord(
    id="mismatch",
    name="Mismatch type",
    subject=Kind.MISMATCH,
    question="How does the benchmark differ from the capability claimed?",
    labels=_labels(
        ("construct", "Construct", "It measures a different ability."),
        ("coverage", "Coverage", "It measures only part of the ability."),
        ("setting", "Setting", "It measures the ability under other conditions."),
        ("metric", "Metric", "The task fits, but the score does not reflect success."),
        ("none", "No mismatch", "The benchmark fits the capability."),
    ),
    guideline="Choose the first label that applies. Treat the result as a diagnostic: people agreed "
    "poorly on mismatch types in CalBrief's pilot.",
)

SET_CHECK = SchemeRecord(
    id="set_check",
    name="Hypothesis set check",
    subject=Kind.HYPOTHESIS_SET,
    question="Is this set a fair test?",
    labels=_labels(
        ("sound", "Sound", "One candidate is right, and only understanding shows which."),
        ("true_unsupported", "True one unsupported", "The source does not support the marked candidate."),
        ("false_also_right", "A false one is also right", "Another candidate answers the question as well."),
        ("gives_it_away", "Wording gives it away", "Length, style or phrasing points to the true one."),
    ),
    guideline="Read the background and every candidate. If several faults apply, choose the first, and "
    "name the others in a note.",
)

PRESETS = [ROLE, STRENGTH, RELEVANCE, BOUNDARY, MISMATCH, SET_CHECK]

CERTAINTY = SchemeRecord(
    id="certainty",
    name="Certainty of evidence",
    subject=Kind.CONCLUSION,
    question="How certain is the evidence for this conclusion?",
    labels=_labels(
        ("high", "High", "The true effect is very likely close to the estimate."),
        ("moderate", "Moderate", "The true effect is probably close to the estimate, but could differ."),
        ("low", "Low", "The true effect may differ substantially from the estimate."),
        ("very_low", "Very low", "The true effect probably differs substantially from the estimate."),
    ),
    ordered=True,
    guideline="These are GRADE's four levels. Start randomised trials at High and observational studies "
    "at Low. Go down for risk of bias, inconsistency, indirectness, imprecision or publication bias.",
)
