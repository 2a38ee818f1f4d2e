"""The `Predictions` type, and the reading and writing of users' files of predictions."""
