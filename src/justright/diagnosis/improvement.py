"""Follow the advice: apply the advised change, and again, for as long as one helps."""

from justright.diagnosis.networks import NetworkGrid
from justright.diagnosis.remedies import Finding, findings_of, try_remedies
from justright.diagnosis.results import Improvement, advised_change
from justright.diagnosis.study import Study
from justright.evaluation.subject import BuiltIn, Refitted, Subject
from justright.metrics.estimate import Estimate
from justright.models.describe import describe
from justright.models.polynomial.estimators import PolynomialModel
from justright.parallel import single_threaded_blas

MOST_STEPS = 4


def improve(study: Study, findings: list[Finding], test_loss: Estimate | None) -> Improvement:
    """`test_loss` is the diagnosed model's, which stands if no step is taken."""
    steps: list[Finding] = []
    subject, cv_loss = study.subject, study.trial.cv
    with single_threaded_blas():
        while step := _advised(findings):
            steps.append(step)
            subject, trial = _on_all_rows(study, step.attempt.subject), step.attempt.trial
            scale = study.scale_to_all(trial, step.attempt.subject.problem)
            cv_loss = Estimate(scale * trial.cv.value, scale * trial.cv.low, scale * trial.cv.high)
            # The references tune themselves, and what a sample showed cannot be built upon.
            on_sample = len(step.attempt.subject.problem.y) < len(study.problem.y)
            if step.attempt.kind == "other_model" or on_sample or len(steps) == MOST_STEPS:
                break
            lacks_folds = len(trial.train_losses) < study.problem.splits.n_folds
            if isinstance(subject, Refitted) and lacks_folds:
                trial = subject.trial()
                cv_loss = trial.cv
            study = study.moved_to(subject, trial)
            findings = findings_of(study, try_remedies(study, NetworkGrid.around(subject)))
        if steps and test_loss is not None:
            test_loss = subject.test_loss(subject.fit())
        model = subject.fit(everything=True)
    description = describe(subject.estimator)
    if steps and steps[-1].attempt.kind == "other_model":
        description = steps[-1].attempt.description.removeprefix("Use ")
    if len(subject.problem.y) < len(study.problem.y):
        description += f", fitted on a sample of {subject.problem.rows:,} rows"
    remedies = [step.remedy(complete=step is steps[-1]) for step in steps]
    return Improvement(remedies, description, cv_loss, test_loss, model)


def _advised(findings: list[Finding]) -> Finding | None:
    helpful = [finding for finding in findings if finding.helps]
    remedies = [finding.remedy() for finding in helpful]
    change = advised_change(remedies)
    return next((f for f, remedy in zip(helpful, remedies, strict=True) if remedy is change), None)


def _on_all_rows(study: Study, subject: Subject) -> Subject:
    """A subject that was tried on a sample, on every row that memory holds."""
    problem = study.problem
    if subject.problem.columns != problem.columns:
        problem = problem.with_columns(subject.problem.columns)
    if (
        isinstance(subject, Refitted)
        and subject.on_matrix
        and isinstance(subject.estimator, PolynomialModel)
    ):
        return BuiltIn.of(problem, subject.estimator)
    if len(subject.problem.y) == len(problem.y):
        return subject
    return subject.on(problem.on_rows(problem.pool.rows) if problem.is_streamed else problem)
