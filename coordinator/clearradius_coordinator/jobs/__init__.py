"""Schedules jobs, and relays their envelopes between the sites."""
