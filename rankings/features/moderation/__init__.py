"""Voiding, restoring and correcting plays, and the audit log."""
