"""Table II of Zhao, Mammadov and Yearwood (2010)."""

# Training and test accuracy, in the order of `runs.LOSSES`.
ACCURACY = {
    "liver": [(73.34, 72.62), (71.08, 71.45), (70.60, 69.90), (72.98, 72.62), (73.40, 72.62)],
    "diabetes": [(78.90, 77.98), (77.18, 77.06), (77.33, 77.22), (77.42, 76.66), (78.79, 76.92)],
    "heart": [(85.93, 84.07), (85.76, 84.44), (85.68, 85.19), (85.51, 83.70), (86.91, 83.70)],
    "australian": [(88.71, 86.23), (87.21, 85.65), (87.65, 87.39), (86.31, 85.51), (87.79, 85.36)],
    "vote": [(96.76, 94.23), (94.46, 94.23), (94.97, 94.21), (94.56, 94.23), (97.34, 94.23)],
}
# How far below a published test accuracy, in points, still counts as reproducing it.
TOLERANCE = 2.5
