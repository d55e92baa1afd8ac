"""What both model families need: photos, data sets, the classifier, scores and checkpoints."""
