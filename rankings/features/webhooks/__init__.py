"""Webhooks: their configuration, outbox and delivery."""
