"""Many architectures that no kernel was written for, to find where Clarion is slow."""
