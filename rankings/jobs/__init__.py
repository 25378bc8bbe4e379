"""The job schedule, and the maintenance jobs of the engine."""
