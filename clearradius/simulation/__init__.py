"""Runs every site of a job on one machine.

`runner` checks the input, runs the job and writes the result. One of two transports carries the
job: `memory` drives the protocol's machines in this process, and `http` starts a real coordinator
and real agents.
"""
