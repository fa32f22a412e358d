"""The course of a job: the choice of c, stability and the result."""
