"""Agreement between annotators. Start from `metrics.agreement.report.agreement_report`."""
