"""scikit-learn's estimators, in the spelling of whichever version is installed."""

from sklearn.linear_model import LogisticRegression


def logistic_regression(C, **options):
    """From version 1.10 on, it takes alpha = 1 / C."""
    has_alpha = "alpha" in LogisticRegression().get_params()
    return LogisticRegression(**{"alpha": 1 / C} if has_alpha else {"C": C}, **options)
