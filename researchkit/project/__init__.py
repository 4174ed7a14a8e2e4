"""The user's files: read, glob and grep, attachments, the diff, citation checks."""
