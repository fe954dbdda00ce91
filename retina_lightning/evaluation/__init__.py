"""Metrics, thresholds and figures."""
