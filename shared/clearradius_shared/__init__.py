"""What every party agrees on: the plan and the messages, with a few helpers. No rows."""
