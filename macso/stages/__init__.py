"""What the job of each rule does. The rules start `__main__.py`, which calls one function here."""
