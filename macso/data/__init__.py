"""From downloads or a user's files to arrays on disk, and from those to batches."""
