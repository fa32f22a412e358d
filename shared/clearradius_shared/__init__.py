"""What every party agrees on: the plan, the messages and their bytes. No I/O, no rows."""
