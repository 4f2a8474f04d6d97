"""Removes the run-time shape work that is proved needless.

Each round runs one FORWARD analysis and edits a private copy of the program by it. Rounds go on until nothing
changes, so simplifying the result again changes nothing.
"""
